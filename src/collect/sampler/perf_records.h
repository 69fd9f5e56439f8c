// Tells the recorder what the records in the kernel's rings say.
#pragma once

#include "collect/sampler/burst_timer.h"
#include "collect/sampler/perf_counters.h"
#include "collect/sampler/perf_exits.h"
#include "collect/sampler/ring_record.h"
#include "collect/sampler/switch_budget.h"

struct perf_tracker {
	const struct sampling_plan *plan;
	struct recorder *recorder;
	const struct perf_events *events;
	const struct perf_counters *counters;
	struct burst_timer burst;
	struct perf_exits exits;
	struct switch_budget budget;

	uint64_t lost_samples, lost_records, throttles;
	bool must_reread_mappings;
	int64_t next_rereading_ns;
	bool has_missed_births; // so a process that is not known may not be new
	// A thread born during an attach may have inherited events and been given its own as well.
	// This holds the one that counts for each thread, ring and role.
	struct map source_by_thread;
	struct map thread_by_cpu; // for one that has given its number back
};

void perf_tracker_init(struct perf_tracker *tracker, const struct sampling_plan *plan,
		       struct recorder *recorder, struct perf_events *events,
		       const struct perf_counters *counters);
void perf_tracker_deinit(struct perf_tracker *tracker);
// For a while, no record has told of threads that began or ended.
void perf_tracker_end_deafness(struct perf_tracker *tracker);

// Records must come in time order.
void perf_tracker_take(struct perf_tracker *tracker, const struct ring_record *record);
// Call after each round of records.
void perf_tracker_catch_up(struct perf_tracker *tracker, int64_t now_ns, bool is_sampling);
