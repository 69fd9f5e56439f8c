// The types that actions take (analyses, reports, export formats and commands), and their help.
#pragma once

#include "base/error.h"
#include "cli/common/options.h"

#include <stdbool.h>

struct choice {
	const char *name;
	const char *help; // or NULL
};

// The values that an action or option offers, in turn. The one after the last has no name.
struct choice choice_at(const struct option_spec *option, size_t index);

bool action_has_types(enum option_id action);
// Whether the name is that of an analysis, a report or an export format.
bool find_action_of_type(const char *name, enum option_id *action);
// Refuses a type that the action does not have.
struct error *describe_type(enum option_id action, const char *name);
