// The first stage of a query: samples become one sum for each context and stack.
#pragma once

#include "query/query.h"

struct stack_sum {
	uint32_t context, stack;
	struct amounts amounts;
};

// As lead_weight and major_weight.
struct stack_weights {
	uint64_t lead, major;
};

struct summing {
	// Where each stack's own weight is shown; NO_INDEX if a filter on code drops it.
	const uint32_t *place_of_stack;
	size_t place_count;
	bool leaves_only;
	struct stack_weights *weights_of_stack; // receives the sums over all contexts

	// Takes each sum of one or more samples, one context after the other, and says whether
	// there is room for more. A stack may have several. For leaves only, one stack may stand
	// for others of its place.
	bool (*take)(void *taker, const struct stack_sum *sum);
	void *taker;
};

// Applies the filters. It fills in the answer's contexts, and its sums by origin if the query keeps
// columns. With NULL, for a query without filters on code, it fills in only those sums.
struct error *sum_samples(const struct query *query, struct answer *answer,
			  const struct summing *summing);
