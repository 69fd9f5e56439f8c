// What -collect reads of the command line for a target on another machine.
#pragma once

#include "cli/common/arguments.h"
#include "collect/remote/remote.h"

// The plan points at `address`.
struct error *remote_plan_of(const struct arguments *arguments, struct remote_address *address,
			     struct remote_plan *plan);
// For a local collection: warns of what was probably meant for a remote one.
void warn_if_meant_remotely(const struct arguments *arguments);
