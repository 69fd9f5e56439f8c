// Writes the x86-64 code that counts calls and runs the instructions of each window.
#pragma once

#include "analysis/calls/call_counts.h"
#include "analysis/calls/collect/windows.h"

// The parts of a plan, as analysis/calls/call_counts.h describes them.
struct trampolines {
	struct buffer code;
	VEC(struct plan_fixup) fixups;
	VEC(struct plan_patch) patches;
	struct plan_origins origins;
};

void trampolines_write(struct trampolines *out, const struct code_map *map,
		       const struct windows *windows, unsigned shard_count);
void trampolines_deinit(struct trampolines *trampolines);
