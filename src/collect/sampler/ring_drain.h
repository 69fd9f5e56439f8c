// Empties the rings in rounds, each of which merges their records by time.
#pragma once

#include "collect/sampler/ring_record.h"

// Is called on the thread that drains, in time order.
struct record_taker {
	void (*take)(void *context, const struct ring_record *record);
	void *context;
};

// Zero has no rings.
struct ring_drain {
	struct cpu_rings *rings;
	struct recorder *recorder;
	struct record_taker taker;
	VEC(struct ring_record) oldest;	 // of each ring
	VEC(struct ring_record *) heads; // those that are due, the oldest of all last
};

void ring_drain_init(struct ring_drain *drain, struct cpu_rings *rings, struct recorder *recorder,
		     struct record_taker taker);
void ring_drain_deinit(struct ring_drain *drain);

// As a sampler's prepare_wait. `is_timer_alone` says that the timer runs, and no other event
// samples.
int64_t ring_drain_prepare_wait(struct ring_drain *drain, const struct perf_event_attr *timer,
				bool is_timer_alone, struct poll_set *set);
// Hands over every record up to `now_ns`. All of them have the stamp of `timer`, and all samples
// its fields.
void ring_drain_round(struct ring_drain *drain, const struct perf_event_attr *timer,
		      int64_t now_ns);
