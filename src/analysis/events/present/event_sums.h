// The counts of all of a result's events, side by side for each group of a query.
#pragma once

#include "query/query.h"

struct event_sum {
	uint64_t count, samples;
};

struct event_group {
	struct point point;
	struct amounts time;
};

// Zero is empty.
struct event_sums {
	struct view view; // of the points
	VEC(struct event_group) groups;
	VEC(struct event_sum) sums; // by group, and then by event of the profile
	// For each event. Without filters a count is the counter's own, which no sampling blurs.
	VEC(struct event_sum) totals;
	struct amounts total_time;
};

// The sums need deinit even after an error. A query without a grouping gives only the totals.
struct error *sum_events(const struct catalog *catalog, const struct query *query,
			 struct event_sums *sums);
void event_sums_deinit(struct event_sums *sums);

static inline struct event_sum *sums_of_group(const struct event_sums *sums, size_t group)
{
	return &sums->sums.items[group * sums->totals.count];
}
