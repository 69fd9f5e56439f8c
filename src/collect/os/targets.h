// Finds the processes to attach to, and explains those that cannot be.
#pragma once

#include "base/error.h"
#include "base/listener.h"
#include "collect/os/procfs.h"

// A thread's id stands for its process.
struct error *targets_by_pid(pid_t pid, struct pids *roots);
// Every process whose program, or script, has this name or path.
struct error *targets_by_name(const char *name, struct pids *roots);
// The roots and, if they are followed, their descendants of the moment.
void targets_expand(const struct pids *roots, bool follow_children, struct pids *all);

struct error *targets_explain_refusal(pid_t pid, int errnum);

// The processes that could not be attached to. Zero is empty.
struct refusals {
	struct pids pids;
	struct error *first;
};

void refusals_deinit(struct refusals *refusals);
// Takes over the error.
void refusals_add(struct refusals *refusals, pid_t pid, struct error *why);
// An error if no process was attached to; otherwise at most a warning.
struct error *refusals_conclude(struct refusals *refusals, size_t attached,
				const struct listener *listener);
