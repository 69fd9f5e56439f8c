// Puts records in time order. perf copies one CPU's buffer after another and then ends the round,
// so all that is older than the newest record of the round before has been seen.
#pragma once

#include "base/vec.h"
#include "collect/import/format.h"

struct time_ordering {
	void (*deliver)(void *context, const struct timed_record *record);
	void *context;
	VEC(struct timed_record) waiting; // with copies of their bodies
	size_t waiting_bytes;
	uint64_t newest_ns, settled_ns;
};

void ordering_deinit(struct time_ordering *ordering);

// A record without a time is delivered at once. Memory is bounded: when too much is waiting, the
// older half is delivered, and later records may then be older than those.
void ordering_add(struct time_ordering *ordering, struct timed_record record);
void ordering_end_round(struct time_ordering *ordering);
void ordering_finish(struct time_ordering *ordering);
