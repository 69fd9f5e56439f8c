// A record of a live ring, and the way from there to the recorder for one that is a sample.
#pragma once

#include "collect/record/early_walk.h"
#include "collect/sampler/perf_counters.h"

// A sample that was unwound ahead of its turn, with all that the merge needs of its bytes.
struct early_sample {
	struct early_walk walk;
	int64_t period_ns;
	const uint64_t *kernel_pcs;
	size_t kernel_pc_count;
};

struct ring_record {
	struct perf_record raw;
	struct cpu_ring *ring;
	pid_t pid, tid;
	int64_t time_ns;
	uint64_t event_id;
	// How many samples it stands for: more than one where its thread's were thinned out.
	uint32_t weight;
	struct early_sample *early; // or NULL
};

// The fields of the records in the rings. All have the timer's stamp.
struct record_layouts {
	struct perf_event_attr timer;
	const struct perf_counters *counters;
};

const struct perf_event_attr *record_layouts_find(const struct record_layouts *layouts,
						  uint64_t event_id);
// Whether a sample measures something. That of a switch only says where a wait began.
bool record_layouts_measure(const struct record_layouts *layouts, const struct perf_sample *sample);

// For a sample by an event with the fields of `attr`. False if the record is too short. Unless it
// is of a switch, the registers and the stack may be left to ring_record_unwind.
bool ring_record_decode(const struct ring_record *record, const struct perf_event_attr *attr,
			const struct unwind_arch *arch, struct raw_sample *sample);
// Unwinds what was decoded, and gives it to the recorder with the record's weight.
void ring_record_unwind(const struct ring_record *record, const struct perf_event_attr *attr,
			struct raw_sample *sample, struct recorder *recorder,
			struct live_thread *thread);
// As recorder_walk_early. False if the sample must wait for its turn.
bool ring_record_walk_early(const struct ring_record *record, const struct record_layouts *layouts,
			    struct recorder *recorder, struct walker *walker, struct walk *walk,
			    struct early_sample *early);
