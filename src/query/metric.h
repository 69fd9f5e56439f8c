// What queries add up, and the figures that reports make of it.
#pragma once

#include "store/result/stream.h"

// A lead's weight may be divided in two ways: by a sample's stack, and by its concurrency.
enum { STACK_PARTS = 3, LEVEL_PARTS = 4 };

// The catalog says which streams these are of.
enum quantity {
	QUANTITY_WEIGHT,  // of the lead
	QUANTITY_SAMPLES, // how many pieces that came in, which says how noisy it is
	QUANTITY_MAJOR,	  // the weight of all major companions
	// The parts of the lead's weight. The first of each kind is what the others leave.
	QUANTITY_STACK_PARTS,
	QUANTITY_LEVEL_PARTS = QUANTITY_STACK_PARTS + STACK_PARTS - 1,
	QUANTITY_COMPANIONS = QUANTITY_LEVEL_PARTS + LEVEL_PARTS - 1, // one for each measure
	QUANTITIES = QUANTITY_COMPANIONS + MOST_COMPANION_MEASURES
};

struct amounts {
	uint64_t of[QUANTITIES];
};

static inline void amounts_add(struct amounts *sum, const struct amounts *more)
{
	for (size_t i = 0; i < QUANTITIES; i++)
		sum->of[i] += more->of[i];
}

static inline uint64_t lead_weight(const struct amounts *amounts)
{
	return amounts->of[QUANTITY_WEIGHT];
}

// What ranks stacks; for CPU time, running or waiting.
static inline uint64_t major_weight(const struct amounts *amounts)
{
	return lead_weight(amounts) + amounts->of[QUANTITY_MAJOR];
}

bool has_weight(const struct amounts *amounts);

// What was spent in a piece of code itself, and in it and all that it called.
struct costs {
	struct amounts self, total;
};

// A sum of quantities less some others, each as a bit.
struct terms {
	unsigned added, taken;
};

#define LEAD_TERMS ((struct terms){1U << QUANTITY_WEIGHT})
#define MAJOR_TERMS ((struct terms){1U << QUANTITY_WEIGHT | 1U << QUANTITY_MAJOR})

uint64_t terms_amount(struct terms terms, const struct amounts *amounts);

enum metric_role {
	METRIC_IS_SUM,	 // of a stream's weights
	METRIC_IS_COUNT, // of its samples
	// The rest are parts of the lead's sum, and are shown in fewer places.
	METRIC_IS_PART,
	METRIC_IS_TELLING_PART, // also in text, where the lead has companions to set it beside
	METRIC_IS_RARE_PART,	// only if -column names it
};

// A figure that every row of every report can have.
struct metric {
	const char *name, *brief;
	enum metric_role role;
	struct terms terms;
	const struct stream *stream;
	const char *cure; // how to collect it, if the result lacks it; otherwise NULL
	bool is_estimated;
};

static inline enum unit metric_unit(const struct metric *metric)
{
	return metric->role == METRIC_IS_COUNT ? UNIT_OCCURRENCES : metric->stream->unit;
}

static inline bool stream_is_major(const struct stream *stream)
{
	return stream_is_lead(stream) || stream->flags & STREAM_IS_MAJOR;
}

static inline bool metric_is_major(const struct metric *metric)
{
	return metric->role == METRIC_IS_SUM && stream_is_major(metric->stream);
}

// Whether the lead's weights differ by more than sampling alone would make them.
bool differ_beyond_noise(const struct amounts *a, const struct amounts *b);
