// Finds the libraries that go into a target, and makes the environment that loads them.
#pragma once

#include "base/text.h"
#include "collect/link/service.h"

struct target_library {
	const char *name;	  // of its file
	const char *build_folder; // under src/
	const struct link_service *service;

	// It is preloaded, unless the program loads it on demand from the path in one of these.
	// Clients hold such a name, at least without the "64" at its end.
	const char *variables[2];
	// It is the signal sampler's, and is offered only when that one runs.
	bool brings_samples;
	// Through it a target can resume the collection at any moment.
	bool can_resume;

	// For messages:
	const char *brings;	// completes "the result lacks"
	const char *if_missing; // the warning when the collection goes on without its file
	struct error *(*check_machine)(void); // NULL if it works on all
};

// NULL for an analysis that has none.
static inline const struct target_library *library_of(enum collected_analysis analysis)
{
	return analysis_collections[analysis]->library;
}

static inline bool is_preloaded(const struct target_library *library)
{
	return !library->variables[0];
}

// Whether the user has set the variable to another collector's library, which the program keeps.
bool library_yields(const struct target_library *library, const struct link_plan *plan,
		    const char *variable);

// Adds, as NAME=VALUE, the variables that load what is on offer. A missing library is an error if
// it is to be preloaded, and otherwise is withdrawn from the offer.
struct error *libraries_offer(struct link_context *context, bool may_preload,
			      const struct listener *listener, struct strings *environment);
