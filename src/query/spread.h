// How weight is spread over the ranks of a job.
#pragma once

#include "query/query.h"

// Zero is empty.
struct spread {
	uint64_t least, most, sum;
	uint32_t ranks; // that were added; all others have no time
};

void spread_add(struct spread *spread, uint64_t weight);

// These are over `ranks` ranks.
uint64_t spread_least(const struct spread *spread, size_t ranks);
uint64_t spread_mean(const struct spread *spread, size_t ranks);

// By 1 + the index of a rank: whether it has a thread that the filters keep. The caller frees it.
bool *ranks_kept(const struct filters *filters, struct view *view, size_t *count);

// The own weight of each group of a query. Zero is empty.
struct spreads {
	struct intern_pool numbers;
	VEC(struct spread) list;
	size_t ranks;
};

void spreads_deinit(struct spreads *spreads);
// `view` is that of the query's answer.
struct error *spreads_find(const struct query *query, struct view *view, struct spreads *spreads);
struct spread spread_at(struct spreads *spreads, const struct query *query, struct view *view,
			const struct point *point);
