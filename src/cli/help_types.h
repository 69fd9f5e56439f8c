// The help of one analysis, report, export format or command.
#pragma once

#include "base/error.h"
#include "cli/common/options.h"

#include <stdbool.h>

bool action_has_types(enum option_id action);
// Whether the name is that of an analysis, a report or an export format.
bool find_action_of_type(const char *name, enum option_id *action);
// Refuses a type that the action does not have.
struct error *describe_type(enum option_id action, const char *name);
