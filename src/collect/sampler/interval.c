#include "collect/sampler/interval.h"

#include "base/macros.h"
#include "base/map.h"

#include <math.h>

#define LEAST_SKEW 0.02
#define MOST_SKEW 0.08
#define CPU_SPREAD 0.005
// Any number of its multiples have fractions that lie evenly apart.
#define GOLDEN_RATIO 1.618033988749895

// Samples that meet this many phases of a period see it well enough.
enum { ENOUGH_PHASES = 200 };

// Steps of this many periods return to one phase after a few of them, and then drift only slowly.
static bool keeps_time(double step)
{
	for (int steps = 1; steps <= ENOUGH_PHASES; steps++) {
		if (fabs(steps * step - round(steps * step)) * steps < LEAST_SKEW)
			return true;
	}
	return false;
}

static bool fits_a_round_period(double factor)
{
	static const double periods[] = {0.1, 0.25, 0.5, 1, 2, 4, 10, 20}; // in intervals
	for (size_t i = 0; i < COUNT_OF(periods); i++) {
		if (keeps_time(factor / periods[i]))
			return true;
	}
	return false;
}

int64_t interval_drawn(int64_t asked_ns, uint64_t seed)
{
	for (;; seed++) {
		uint64_t bits = hash_u64(seed);
		double skew =
			LEAST_SKEW + (MOST_SKEW - LEAST_SKEW) * ldexp((double)(bits >> 11), -53);
		double factor = bits & 1 ? 1 + skew : 1 - skew;
		if (!fits_a_round_period(factor))
			return llround((double)asked_ns * factor);
	}
}

int64_t interval_of_next_cpu(int64_t asked_ns, int64_t drawn_ns, unsigned *turn)
{
	for (;;) {
		double place = ++*turn * GOLDEN_RATIO;
		double ns = round((double)drawn_ns * (1 + CPU_SPREAD * (place - round(place))));
		if (!fits_a_round_period(ns / (double)asked_ns))
			return (int64_t)ns;
	}
}
