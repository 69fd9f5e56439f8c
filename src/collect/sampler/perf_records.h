// Tells the recorder what the records in the kernel's rings say.
#pragma once

#include "collect/sampler/perf_counters.h"
#include "collect/sampler/ring_record.h"

struct ended_thread {
	pid_t tid;
	uint32_t id;
	int64_t time_ns;
};

// A process whose pid lived on after its exit record. /proc dates a start too coarsely to rule out
// a later process, so the records up to `seen_ns` decide.
struct escapee {
	pid_t pid;
	struct task_status status;
	int64_t seen_ns;
	bool is_successor;
};

// Zero, with the first four set, is ready.
struct perf_tracker {
	const struct sampling_plan *plan;
	struct recorder *recorder;
	const struct perf_events *events;
	const struct perf_counters *counters;

	uint64_t lost_samples, lost_records, throttles;
	bool must_reread_mappings;
	// A copy of it that missed the switch would count time that the other timer counts too.
	enum event_role stopped_timer;
	int64_t timer_stopped_ns; // 0 for never
	// A thread born during an attach may have inherited events and been given its own as well.
	// This holds the one that counts for each thread, ring and role.
	struct map source_by_thread;
	// The whole machine's events go on seeing a thread for a moment after its exit record.
	VEC(struct ended_thread) ended;
	struct map thread_by_cpu;
	VEC(struct escapee) escapees;
};

void perf_tracker_deinit(struct perf_tracker *tracker);

// Records must come in time order.
void perf_tracker_take(struct perf_tracker *tracker, const struct ring_record *record);
// Call after each round of records.
void perf_tracker_catch_up(struct perf_tracker *tracker, int64_t now_ns);
