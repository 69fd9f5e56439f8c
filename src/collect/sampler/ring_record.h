// A record of a live ring, and the way from there to the recorder for one that is a sample.
#pragma once

#include "collect/perf/perf_decode.h"
#include "collect/sampler/cpu_rings.h"

// A record that is still in its ring, with its stamp.
struct ring_record {
	struct perf_record raw;
	struct cpu_ring *ring;
	pid_t pid, tid;
	int64_t time_ns;
	uint64_t event_id;
};

// Fills in the oldest record of `record->ring`, whose events have the stamp of `attr`. False if it
// has none.
bool ring_record_peek(struct ring_record *record, const struct perf_event_attr *attr);

// For a sample by an event with the fields of `attr`. False if the record is too short.
bool ring_record_decode(const struct ring_record *record, const struct perf_event_attr *attr,
			const struct unwind_arch *arch, struct raw_sample *sample);
// Unwinds what was decoded, and gives it to the recorder.
void ring_record_unwind(const struct ring_record *record, const struct perf_event_attr *attr,
			struct raw_sample *sample, struct recorder *recorder,
			struct live_thread *thread);
