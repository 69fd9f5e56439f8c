// Finds the libraries that go into a target, and makes the environment that loads them.
#pragma once

#include "collect/link/service.h"

struct library {
	const char *name, *build_folder;
	bool is_preloaded;
};

extern const struct library target_libraries[CHANNEL_SERVICES];

// A vector of NAME=VALUE strings, which it owns.
struct environment {
	char **items;
	size_t count, capacity;
};

void environment_deinit(struct environment *environment);

#define ITT_VARIABLE "INTEL_LIBITTNOTIFY64"

// Whether the user has set up another collector of ITT calls, which the program then keeps.
bool libraries_yield_itt(const struct link_plan *plan);

// Adds the variables that load what the plan offers. A library that is missing is an error if the
// user asked for it, and otherwise is struck from the plan.
struct error *libraries_offer(struct link_plan *plan, bool may_preload,
			      const struct listener *listener, struct environment *environment);
