// Finds out where blocked threads wait by looking at them from outside, which does not wake them.
#pragma once

#include "collect/os/live_memory.h"
#include "collect/record/tasks.h"

struct recorder;

// Zero is ready.
struct wait_peeks {
	struct pids wanted; // threads that have blocked since they were last looked at
	struct live_memory memory;
	bool was_refused;
};

void wait_peeks_deinit(struct wait_peeks *peeks);

void wait_peeks_want(struct wait_peeks *peeks, struct live_thread *thread);
// Looks at those that are still blocked, for about `budget_ns`.
void wait_peeks_run(struct recorder *recorder, int64_t budget_ns);
