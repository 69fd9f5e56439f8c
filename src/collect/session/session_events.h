// Turns what was asked for of events into a plan for the machine that collects.
#pragma once

#include "base/listener.h"
#include "collect/perf/event_plan.h"
#include "store/trace/writer.h"

struct event_request {
	const char *config;  // as of -knob event-config; or NULL
	bool wants_counters; // hotspots with cycles and instructions, where there are counters
	bool may_run_again;  // rather than have events take turns on the counters
};

// Zero is empty.
struct event_notes {
	const char *cpu_model;
	char *limits;
};

// Says in one line what it does instead where there are no counters.
struct error *plan_events(const char *analysis, const struct event_request *request,
			  const struct listener *listener, struct event_plan *plan,
			  struct event_notes *notes);
void event_notes_write(const struct event_notes *notes, struct trace_writer *trace);
void event_notes_deinit(struct event_notes *notes);
