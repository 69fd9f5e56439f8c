// The files that a collector lends to a snapshot, since their paths may no longer lead to them.
#pragma once

#include "base/error.h"
#include "collect/record/modules.h"

// As in struct finalize_options. Zero is empty.
struct loan {
	VEC(int) module_fds;
	struct held_roots roots;
};

void loan_deinit(struct loan *loan);

// For the collector, before it answers a caller. One who is neither root nor the collector's user
// must own the trace, and gets only what is his own or everybody's.
void loan_send(int caller_fd, int folder_fd, const struct modules *modules);
// For the caller, before he awaits the answer.
void loan_receive(int call_fd, struct loan *loan);
