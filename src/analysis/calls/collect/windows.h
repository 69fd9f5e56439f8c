// Decides how each function is counted.
//
// A window is a run of instructions that moves to a trampoline; a jump there takes its first five
// bytes. A function is counted by a window at its head. Jumps into that window, and loops back to
// its start, are redirected to the copy: a long jump in place, a short one by moving it too.
// A function that has no room for a window is counted on the way to it, if all ways are known.
#pragma once

#include "analysis/calls/collect/code_map.h"

#define NO_COUNTER UINT32_MAX

// A function without a window has an empty one, at its entry.
struct window {
	uint64_t start, end;
	uint32_t counter; // NO_COUNTER if it only moves a short jump
};

struct windows {
	VEC(struct window) all; // sorted
	VEC(uint64_t) entries;	// by counter
};

// Gives their reason to the functions that cannot be counted.
void windows_choose(struct windows *windows, struct code_map *map);
void windows_deinit(struct windows *windows);

static inline bool flow_goes_on(enum flow flow)
{
	return flow == FLOW_NEXT || flow == FLOW_PADDING || flow == FLOW_BRANCH;
}
