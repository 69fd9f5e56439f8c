// An inherited timer starts afresh in each thread, and so never samples a short one. While those
// use much of the CPU, the threads that start them get a faster timer to pass on.
#pragma once

#include "collect/sampler/perf_events.h"

// Zero, with the first three set, is ready.
struct burst_timer {
	const struct sampling_plan *plan;
	struct perf_events *events;
	struct tasks *tasks;

	int64_t began_ns, ended_ns; // of the latest burst; the second is INT64_MAX while it lasts
	int64_t needed_ns;
	unsigned starter_count;
	uint64_t threads, sampled_threads; // the short ones that had the timer
	int64_t rest_ns, rested_ns;	   // after a burst that found nothing

	// Of the present window:
	int64_t window_start_ns, ran_at_start_ns, short_ran_ns;
	uint64_t short_threads;
	struct pids starters;
	pid_t youngest;
};

void burst_timer_deinit(struct burst_timer *burst);

static inline bool burst_timer_is_on(const struct burst_timer *burst)
{
	return burst->ended_ns == INT64_MAX;
}

void burst_timer_see_fork(struct burst_timer *burst, struct live_thread *parent,
			  struct live_thread *child, int64_t time_ns);
void burst_timer_see_exit(struct burst_timer *burst, struct live_thread *thread, int64_t time_ns);
// A thread that has both timers counts only the faster.
bool burst_timer_counts(const struct burst_timer *burst, const struct live_thread *thread,
			enum event_role role, int64_t time_ns);

// Call after each round of records, while sampling is on.
void burst_timer_steer(struct burst_timer *burst, int64_t now_ns);
void burst_timer_stop(struct burst_timer *burst);
