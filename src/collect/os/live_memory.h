// Reads the stack of a live thread, through a window that grows as a walk goes on.
#pragma once

#include "base/buffer.h"
#include "binary/unwind/memory.h"

#include <sys/types.h>

// Zero is empty.
struct live_memory {
	pid_t tid;
	struct stack_memory window;
	struct buffer bytes; // of the window
};

void live_memory_deinit(struct live_memory *live);

// Forgets what was read before. The view is valid until the next call.
struct stack_memory live_memory_view(struct live_memory *live, pid_t tid);

// Reads the pages of a range and forgets them. Those that were never touched are then mapped to the
// shared page of zeros, which takes no memory.
void live_memory_touch(struct live_memory *live, pid_t tid, uint64_t address, size_t size);
