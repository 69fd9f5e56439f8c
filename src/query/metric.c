#include "query/metric.h"

#include "base/macros.h"

// A table has hundreds of rows, so at the usual two some would always seem to have changed.
enum { NOISE_STANDARD_DEVIATIONS = 3 };

bool has_weight(const struct amounts *amounts)
{
	uint64_t any = lead_weight(amounts);
	for (size_t i = QUANTITY_COMPANIONS; i < QUANTITIES; i++)
		any |= amounts->of[i];
	return any;
}

uint64_t terms_amount(struct terms terms, const struct amounts *amounts)
{
	uint64_t sum = 0;
	for (unsigned bits = terms.added; bits; bits &= bits - 1)
		sum += amounts->of[__builtin_ctz(bits)];
	for (unsigned bits = terms.taken; bits; bits &= bits - 1)
		sum -= amounts->of[__builtin_ctz(bits)];
	return sum;
}

// The number of samples that fall in a piece of code is taken to be a Poisson count.
static double sampling_variance(const struct amounts *amounts)
{
	double weight = (double)lead_weight(amounts);
	return weight * weight / (double)MAX(amounts->of[QUANTITY_SAMPLES], 1);
}

bool differ_beyond_noise(const struct amounts *a, const struct amounts *b)
{
	double margin =
		((double)lead_weight(a) - (double)lead_weight(b)) / NOISE_STANDARD_DEVIATIONS;
	return margin * margin > sampling_variance(a) + sampling_variance(b);
}
