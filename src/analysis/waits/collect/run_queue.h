// Reads how long threads have waited for a CPU. Switch records do not say when a blocked thread was
// woken, so finalization takes that from these readings.
#pragma once

#include "collect/record/tasks.h"

// Zero is ready.
struct run_queue {
	struct pids wanted; // in the order in which they were woken
	int64_t read_ns;
	bool is_missing; // the kernel keeps no such account
};

void run_queue_deinit(struct run_queue *queue);

// Call before the thread's state changes to this.
void run_queue_see_switch(struct run_queue *queue, struct live_thread *thread,
			  enum run_state state);
// Reads the threads that were woken, for a small part of the time since the last call.
void run_queue_read(struct run_queue *queue, const struct tasks *tasks, int64_t now_ns);
void run_queue_read_all(struct run_queue *queue, const struct tasks *tasks);
