// For a walk that began without the frame pointer, as that of a blocked thread does.
#pragma once

#include "binary/unwind/walk.h"

// Goes on from a frame whose rule needs that register, by working it out from the size of the frame
// that the function's prologue makes. The new frames stay only if each call can reach its callee
// and they lead to a root. Returns whether they did.
bool walk_on_by_prologue(struct walker *walker, const struct code_space *space,
			 const struct stack_memory *memory, struct walk *walk);
