// What a command line asks of a collection.
#pragma once

#include "cli/common/arguments.h"
#include "collect/session/session.h"

// The caller adds the processes to attach to.
struct session_plan session_plan_of(const struct arguments *arguments);
bool counts_calls(const struct arguments *arguments);

// Anything but 1 is a mistake.
int count_targets(const struct arguments *arguments);
// Adds the processes to attach to, if there are any.
struct error *find_targets(const struct arguments *arguments, struct pids *roots);

// Whether it asks for any event besides the timer.
bool has_events(const struct arguments *arguments);
// What keeps a second run from being like the first; or NULL.
const char *obstacle_to_more_runs(const struct arguments *arguments);
// Rather than at the first report. This holds for an import too.
bool finalizes_at_once(const struct arguments *arguments);
