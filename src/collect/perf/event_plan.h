// The events to sample or count beside the timer, as plain data: an analysis adds them to the plan.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	MOST_PLANNED_EVENTS = 64,
	MOST_CORE_TYPES = 4,
	ANY_PRECISION = 4, // precise if the CPU can be, and otherwise not
};

// What the user asked for. Only the machine that collects can turn it into a plan.
struct event_request {
	const char *config;  // as of -knob event-config; or NULL
	bool is_of_events;   // the type of collection is, and has events of its own
	bool wants_counters; // hotspots with cycles and instructions, where there are counters
	bool may_run_again;  // rather than have events take turns on the counters
};

// As in struct perf_event_attr.
struct event_encoding {
	uint32_t type;
	uint64_t config, config1, config2;
};

struct planned_event {
	char *name; // as the user spelled it, without :sa=
	// One for each type of core that has the event. Each CPU takes the first that opens on it.
	struct event_encoding encodings[MOST_CORE_TYPES];
	uint32_t encoding_count;
	uint64_t period;   // events between samples; 0 to count them only
	uint8_t precision; // precise_ip, or ANY_PRECISION
	bool excludes_user, excludes_kernel;
	bool needs_kernel; // it was asked for, or the event happens only there
	bool uses_counter; // of the CPU's, of which there are few
	bool is_optional;  // if it cannot be opened, the collection goes on without it
	uint32_t run;	   // of the program, from 0, where it is run several times
};

// A vector, for the macros of base/vec.h.
struct event_plan {
	struct planned_event *items;
	size_t count, capacity;
};

static inline void event_plan_deinit(struct event_plan *plan)
{
	vec_for_each(event, plan)
		free(event->name);
	vec_deinit(plan);
}
