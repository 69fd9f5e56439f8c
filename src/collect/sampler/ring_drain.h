// Empties the rings in rounds, each of which merges their records by time.
//
// One thread does all of that for as long as it keeps up. If the rounds take much of its time, a
// crew unwinds each round's samples ahead of the merge. If it comes late, or may, rescuers keep the
// rings from filling up.
#pragma once

#include "collect/sampler/crew.h"
#include "collect/sampler/rescuers.h"

// Is called on the thread that drains, in time order.
struct record_taker {
	void (*take)(void *context, const struct ring_record *record);
	void *context;
};

struct due_feed {
	int64_t time_ns;
	struct ring_feed *feed;
};

// What the last round found, which tells when the next is due.
struct ring_traffic {
	int64_t seen_ns, span_ns;
	int64_t active_ns; // when any ring last had a record
	size_t busy_rings;
	double most_filled; // the largest part of a ring that was written in that span
};

// Zero has no rings.
struct ring_drain {
	struct cpu_rings *rings;
	struct recorder *recorder;
	struct record_taker taker;
	struct record_layouts layouts;
	const struct perf_event_attr *burst; // while that timer samples too
	struct cpus cpus;		     // that the collector may use
	VEC(struct ring_feed) feeds;	     // one for each ring
	VEC(struct due_feed) due;	     // a heap
	int64_t until_ns;
	bool is_gathered;

	int epoll_fds[RINGS_PER_CPU]; // of all rings of each use
	bool is_polled[RINGS_PER_CPU];
	struct ring_traffic traffic;
	int64_t wanted_ns; // by when the next round was to start; 0 for any time
	bool is_starting;  // samples have begun to count since the last wait
	bool has_waited, is_timer_alone;

	struct crew crew;
	int64_t window_start_ns, busy_ns;

	struct rescuers rescuers;
	size_t least_crowd; // of threads that may starve the collector
	int64_t late_ns;    // when it last came late, or 0
	bool is_rescued;
};

// It must not move afterwards, and the counters must be complete by the first start or wait.
void ring_drain_init(struct ring_drain *drain, struct cpu_rings *rings,
		     const struct perf_counters *counters, struct recorder *recorder,
		     struct record_taker taker);
void ring_drain_deinit(struct ring_drain *drain);

// Says that samples count from now on.
void ring_drain_start(struct ring_drain *drain, const struct perf_event_attr *timer);
// As a sampler's prepare_wait. `burst` is a second timer, or NULL. `is_timer_alone` says that the
// timer runs, and nothing but timers samples.
int64_t ring_drain_prepare_wait(struct ring_drain *drain, const struct perf_event_attr *timer,
				const struct perf_event_attr *burst, bool is_timer_alone,
				struct poll_set *set);
// Hands over every record up to `now_ns`. All of them have the stamp of `timer`, and all samples
// but the counters' its fields.
void ring_drain_round(struct ring_drain *drain, const struct perf_event_attr *timer,
		      int64_t now_ns);
