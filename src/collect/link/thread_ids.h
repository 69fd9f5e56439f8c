// Finds the trace's thread for the number that a thread of a target calls itself by. The thread
// may have ended, be in another PID namespace, or never have been seen by the sampler.
#pragma once

#include "collect/record/tasks.h"

struct thread_ids {
	struct live_process *process;
	bool has_own_namespace;
	struct map ended_by_tid;
	struct map tid_by_own, translated_ids; // with a namespace of its own
};

void thread_ids_init(struct thread_ids *ids, struct live_process *process);
void thread_ids_deinit(struct thread_ids *ids);

void thread_ids_note_end(struct thread_ids *ids, const struct live_thread *thread);
// Replaces `*tid` by the collector's number for it. Returns 0 if no thread can have that number.
uint32_t thread_ids_find(struct thread_ids *ids, pid_t *tid);
