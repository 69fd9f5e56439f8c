// The routine that every trampoline calls.
#pragma once

#include "target/runtime/connect.h"

#include <signal.h>

// Adds one to the counter at rax, in this CPU's shard. It keeps the flags and all other registers.
RUNTIME_EXPORT void kelvin_count_call(void);

// Before any trampoline runs.
void count_prepare(const struct board *board, uint32_t shard_count);

// Between these two, the calls that this thread makes are the library's own and are not counted.
// Signals wait meanwhile. Only one thread at a time: the loader's lock sees to that.
struct own_work {
	uint64_t signal_mask;
	bool has_blocked;
	int errnum;
};

struct own_work own_work_begin(void);
void own_work_end(const struct own_work *work);
#define OWN_WORK                                                                                   \
	__attribute__((cleanup(own_work_end), unused)) const struct own_work work = own_work_begin()
