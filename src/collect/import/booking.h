// Books each sample to its events, and to CPU time if one of them is a clock.
#pragma once

#include "base/intern.h"
#include "collect/import/events.h"
#include "store/trace/writer.h"

struct booking {
	const struct recorded_events *events;
	struct trace_writer *trace;
	VEC(uint32_t) ids; // in the trace, by event; 0 for one that is left out
	uint32_t last_id;
	uint32_t clock;	       // the id of the event that gives CPU time, or 0
	bool is_clock_partial; // it leaves out the kernel or the program
	struct intern_pool counters;
	VEC(uint64_t) readings; // the latest, by counter
};

void booking_deinit(struct booking *booking);

// `place` has all but the event and weight.
void booking_add(struct booking *booking, const struct recorded_event *event,
		 struct perf_sample *sample, struct trace_sample place);
// Writes the events again, since a stream may name them late.
void booking_finish(struct booking *booking);
