// Running sums of samples, by context, category and bin. A bin is a stack, or several that need not
// be told apart. The samples of one category add to the same quantities, so a sum is small while
// millions of them are made.
#pragma once

#include "query/metric.h"

#include "base/map.h"

// One for each part of the lead by concurrency, and then one for each companion.
enum { TALLY_CATEGORIES = LEVEL_PARTS + MOST_COMPANION_MEASURES };

struct tally {
	uint64_t weight, samples;
};

static inline void tally_add(struct tally *sum, struct tally more)
{
	*sum = (struct tally){sum->weight + more.weight, sum->samples + more.samples};
}

struct keyed_tally {
	uint32_t context, bin, category;
	struct tally tally;
};

// Zero, with the first two set, is empty.
struct tallies {
	size_t bin_count;
	// An array indexed by bin is several times faster than a map, but thousands of threads
	// cannot each have a long one. Only so many contexts do.
	size_t most_dense;
	VEC(struct tally *)
	dense; // by context * TALLY_CATEGORIES + category; NULL until it is needed
	VEC(struct keyed_tally) sparse;
	struct map sparse_by_context_and_bin[TALLY_CATEGORIES];
};

void tallies_deinit(struct tallies *tallies);

// The array that is indexed by bin, which never moves; NULL if there is none, or none yet.
static inline struct tally *dense_tallies(const struct tallies *tallies, uint32_t context,
					  uint32_t category)
{
	size_t index = (size_t)context * TALLY_CATEGORIES + category;
	return index < tallies->dense.count ? tallies->dense.items[index] : NULL;
}

void tallies_add(struct tallies *tallies, struct keyed_tally more);
// Visits those that are not 0, one context after the other, until `visit` returns false, and says
// whether it saw all. Nothing can be added afterwards.
bool tallies_visit(struct tallies *tallies, bool (*visit)(void *visitor, struct keyed_tally tally),
		   void *visitor);
