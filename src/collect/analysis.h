// What an analysis adds to a collection. The collector knows the analyses only by this.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct recorder;
struct sampler;
struct target_library;

// Each analysis defines one, as NAME_collection. Every member may be left out.
struct analysis_collection {
	// The sampler is to report each time that a thread leaves its CPU, and where it then is.
	bool needs_switches;

	// Before the sampler reports anything: the moment to add an observer to the recorder. The
	// next two get the state that it returns, and so does the library's service.
	void *(*open)(struct recorder *recorder);
	// Once the sampler is open, before the program runs.
	void (*begin)(void *state, const struct sampler *sampler);
	// The trace may have been closed by then.
	void (*deinit)(void *state);

	const struct target_library *library; // what runs inside the program
};

// The place of each analysis in the list: COLLECTED_cpu, COLLECTED_waits and so on.
enum collected_analysis {
#define ANALYSIS(name) COLLECTED_##name,
	ANALYSES
#undef ANALYSIS
		COLLECTED_ANALYSES
};

// It ends with NULL.
extern const struct analysis_collection *const analysis_collections[COLLECTED_ANALYSES + 1];

// The last in the list comes first, so that its library's wrappers see a call as the program made
// it.
#define for_each_analysis(analysis) for (size_t analysis = COLLECTED_ANALYSES; (analysis)--;)
