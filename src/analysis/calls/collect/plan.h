// How the calls in one module are counted. A plan serves every process that loads the module.
#pragma once

#include "analysis/calls/call_counts.h"
#include "base/error.h"
#include "base/vec.h"

struct refusal {
	uint64_t offset; // of the function in the file
	const char *why;
};

struct plan {
	int fd; // what targets are sent
	struct plan_header header;
	VEC(uint64_t) offsets; // of the functions, by counter
	VEC(struct refusal) refusals;
	struct plan_origins origins;
};

// Studies the whole file, which takes a while. It takes over `module_fd`. The error says why
// nothing in the module can be counted; the plan needs its deinit either way.
struct error *plan_init(struct plan *plan, int module_fd, const char *path, const char *root);
void plan_deinit(struct plan *plan);
