// What an analysis adds to a collection. The collector knows the analyses only by this.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct error;
struct observer;
struct recorder;
struct sampler;
struct session_plan;
struct target_library;

// The place of each analysis in the list: COLLECTED_cpu, COLLECTED_waits and so on.
enum collected_analysis {
#define ANALYSIS(name) COLLECTED_##name,
	ANALYSES
#undef ANALYSIS
		COLLECTED_ANALYSES
};

enum { MOST_NEXT_STEPS = 3 };

// A type that -collect takes. Help, completion and the manual page list it.
struct collect_type {
	const char *name;
	const char *suffix; // of the result's default name
	const char *help;
	const char *same_as; // the type that it is another name for, or NULL
	bool wants_counters; // cycles and instructions beside the timer, where there are any

	// For another name, the rest is that type's.
	bool analyses[COLLECTED_ANALYSES]; // those that it turns on
	bool is_of_events;
	unsigned slowing; // by how much the default sampling interval is longer; or 0
	const char *next_steps[MOST_NEXT_STEPS]; // what to write after -report, to read its result
};

// Each analysis defines one, as NAME_collection. Every member may be left out.
struct analysis_collection {
	const struct collect_type *types; // up to one without a name
	bool is_always_on;		  // whatever the type

	// The sampler is to report each time that a thread leaves its CPU, and where it then is.
	bool needs_switches;

	// First of all, on the machine that collects: the moment to add events to the plan. It may
	// make the state, in place of `open`.
	struct error *(*plan)(struct session_plan *plan, void **state);
	// Before the sampler reports anything. The hooks below get the state that it returns, and
	// so do the observer and the library's service.
	void *(*open)(struct recorder *recorder);
	// Once the sampler is open, before the program runs.
	void (*begin)(void *state, const struct sampler *sampler);
	// The trace may have been closed by then.
	void (*deinit)(void *state);

	const struct observer *observer;      // follows threads and their switches
	const struct target_library *library; // what runs inside the program
};

// It ends with NULL.
extern const struct analysis_collection *const analysis_collections[COLLECTED_ANALYSES + 1];

#define for_each_analysis(analysis)                                                                \
	for (size_t analysis = 0; (analysis) < COLLECTED_ANALYSES; (analysis)++)
