// Work that is done in short steps, so that a collector which is starved of CPU time can leave it
// to other threads. It waits meanwhile, and the steps follow one another, so they need no lock.
#pragma once

#include "base/clock.h"

#include <stdbool.h>
#include <stddef.h>

// Half of a turn on the CPU.
#define ERRAND_STEP_NS (150 * NS_PER_US)

struct errand {
	bool (*step)(void *context); // returns whether it is finished
	void *context;
};

// With zero, the caller does the work itself.
struct errand_runner {
	void (*run)(void *context, struct errand errand);
	void *context;
};

// Calls `each` for every index below `count`, in order. Returns the CPU time that this took.
int64_t errand_for_each(const struct errand_runner *runner, size_t count,
			void (*each)(void *context, size_t index), void *context);
