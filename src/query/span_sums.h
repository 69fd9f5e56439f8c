// Sums over tasks, frames or regions themselves, as a query's groups and filters see them.
#pragma once

#include "query/query.h"

// Frames a second.
struct frame_thresholds {
	double slow, fast;
};

struct span_sum {
	struct origin origin;	// of its first span
	struct amounts amounts; // of the samples in its spans
	uint64_t count, total_ns, median_ns, p99_ns, longest_ns;
	uint64_t slow, fast;		// frames
	uint64_t imbalance_ns, gain_ns; // of regions
	bool lacks_imbalance;		// in some run, so that those two are unknown
};

struct span_sums {
	VEC(struct span_sum) list;
};

// The sample columns that a span has too. Only their keys can group and filter spans.
unsigned span_columns(enum span_type type);
// As if it were a sample at its beginning. `next_interval` is as for mark_at.
struct origin span_origin(const struct profile *profile, const struct span *span,
			  size_t *next_interval);

// One sum for each group of the spans of a type that begin within the time filter. The answer must
// be that of the query. Filters that do not fit spans narrow only the amounts. A thread that
// worked in frames or regions, but began none, has amounts and a count of 0.
void sum_spans(const struct query *query, struct answer *answer, enum span_type type,
	       struct frame_thresholds thresholds, struct span_sums *sums);
