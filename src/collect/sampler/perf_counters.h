// The events of the plan, sampled or counted beside the timer.
#pragma once

#include "collect/sampler/perf_events.h"

struct event_counter {
	uint32_t id; // in the trace
	const struct planned_event *planned;
	struct perf_event_attr attr; // but for its encoding
	uint64_t sampled;	     // the events that its samples stand for
	bool is_everywhere;	     // every CPU has it
};

// Zero has none.
struct perf_counters {
	struct recorder *recorder;
	VEC(struct event_counter) list;
	struct perf_event_attr clock_attr;
	// A row for each thread and CPU: an idle event that tells for how long counting was on, and
	// then each counter, or -1 where that CPU lacks it.
	VEC(int) fds;
	struct map counter_by_kernel_id;
	int64_t next_reading_ns;
};

// Finds settings that the kernel accepts for each event of the plan's run. It fails for one that
// cannot be had, unless that is optional.
struct error *perf_counters_init(struct perf_counters *counters, const struct sampling_plan *plan,
				 const struct perf_events *events, struct recorder *recorder);
void perf_counters_deinit(struct perf_counters *counters);

// As perf_events_add.
int perf_counters_add(struct perf_counters *counters, const struct perf_events *events, pid_t tid);
void perf_counters_switch(const struct perf_counters *counters, bool on);
// The one that took a sample; NULL for a timer.
struct event_counter *perf_counters_find(const struct perf_counters *counters, uint64_t kernel_id);

// Writes their coverage so far now and then, for a collection that does not get to its end.
void perf_counters_tick(struct perf_counters *counters, int64_t now_ns);
// Writes their counts, and what of those no sample explains. Returns the samples that they lost.
uint64_t perf_counters_finish(struct perf_counters *counters, int64_t now_ns);
