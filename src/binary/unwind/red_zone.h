// Some assembly keeps its frame's address just below the stack pointer, where the kernel's copy of
// the stack has not yet begun.
#pragma once

#include "binary/unwind/walk.h"

// For a walk that lacks memory at its first frame: looks in the copy for the return address, and
// goes on from there if exactly one place has the best evidence. Otherwise it changes nothing, and
// gives WALK_COPY_ENDED.
enum walk_end walk_past_red_zone(struct walker *walker, const struct code_space *space,
				 const struct stack_memory *memory, struct walk *walk);
