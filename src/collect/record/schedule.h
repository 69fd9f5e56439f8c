// Counts the threads that could run at each moment, and writes how long each count lasted.
#pragma once

#include "base/vec.h"
#include "collect/record/sink.h"

enum run_state { RUN_BLOCKED, RUN_PREEMPTED, RUN_RUNNING };

// Zero, with the first set, is ready. It starts paused, with every thread blocked.
struct schedule {
	struct record_sink sink;
	bool is_active;
	bool is_estimated; // time is counted only by schedule_add_estimate
	int64_t active_since_ns;
	int64_t reported_ns; // the sampler has reported every change up to this time
	uint32_t runnable;
	int64_t window_start_ns, counted_until_ns;
	VEC(int64_t) ns_by_runnable;		     // in this window
	double recent_thread_ns, recent_weighted_ns; // halved with each window
};

void schedule_deinit(struct schedule *schedule);

// A change that comes late counts from the latest time so far. A thread ends by blocking.
void schedule_change(struct schedule *schedule, enum run_state from, enum run_state to,
		     int64_t time_ns);
// From here on, no change is reported.
void schedule_begin_estimates(struct schedule *schedule, int64_t time_ns);
// So many threads could run, on average, from the time counted so far up to this one.
void schedule_add_estimate(struct schedule *schedule, double threads, int64_t until_ns);
// Writes how many threads could run since the last call.
void schedule_close_window(struct schedule *schedule, int64_t now_ns);
// Before a pause, close the window.
void schedule_set_active(struct schedule *schedule, bool is_active, int64_t now_ns);

// How many threads could run beside recent CPU time, on average: for time that has no moment.
uint32_t schedule_recent_runnable(const struct schedule *schedule);
