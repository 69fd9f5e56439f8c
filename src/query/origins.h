// Sorts samples into a query's contexts. Filters and groupings look at each origin only once.
#pragma once

#include "query/query.h"
#include "store/result/plain_samples.h"

struct known_origin {
	struct origin origin;
	uint32_t context; // NO_INDEX if it is filtered out
	uint64_t weight;
};

struct origins {
	const struct query *query;
	struct view *view;
	struct grouping grouping;
	unsigned columns; // those that decide an origin
	size_t next_interval;

	VEC(struct known_origin) list;
	struct intern_pool numbers, contexts;
	// The columns' values, as the digits of one number, lead straight to 2 + what
	// origins_number gives, or to 0 while that is unknown. NULL if there are too many such
	// numbers.
	uint32_t *by_digits;
	uint64_t radix[SAMPLE_COLUMNS];
	uint64_t values[SAMPLE_COLUMNS][BATCH_ROWS];
};

// The columns that its filters and its grouping look at.
unsigned origin_columns(const struct query *query);

// For times in order, from a `next_interval` of 0. NO_INDEX outside any mark.
uint32_t mark_at(const struct profile *profile, size_t *next_interval, uint64_t time_ns);

void origins_init(struct origins *origins, const struct query *query, struct view *view);
void origins_deinit(struct origins *origins);

// Its number in the list, or NO_INDEX if the filters reject it.
uint32_t origins_find(struct origins *origins, struct origin origin);
// Drops the rows that the filters on origins reject, and gives the origin of each of the others.
void origins_number(struct origins *origins, struct batch *batch,
		    uint32_t numbers[static BATCH_ROWS]);
// Fills in the answer's contexts, once the origins have their weights.
void origins_choose_contexts(const struct origins *origins, struct answer *answer);
