// The fields of one sample, in place.
#pragma once

#include "collect/import/events.h"

#define UNKNOWN_NUMBER UINT32_MAX

struct recorded_sample {
	const struct perf_event_attr *attributes;
	unsigned mode; // PERF_RECORD_MISC_USER and so on
	uint64_t ip, period;
	uint32_t pid, tid, cpu; // or UNKNOWN_NUMBER
	// Each is empty if the sample has none.
	struct reader counters; // for sample_next_counter
	struct reader chain, branches, registers;
	struct bytes stack;
	bool is_32_bit;
};

// False if the record is too short for its fields.
bool sample_parse(const struct recorded_event *event, const struct raw_record *record,
		  struct recorded_sample *sample);
// Takes the next counter that was read with the sample.
bool sample_next_counter(struct recorded_sample *sample, uint64_t *id, uint64_t *value);
