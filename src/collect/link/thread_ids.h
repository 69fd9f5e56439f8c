// Finds the trace's thread for the number that a thread of a target calls itself by. The thread
// may have ended, be in another PID namespace, or never have been seen by the sampler.
#pragma once

#include "collect/record/tasks.h"

struct thread_ids {
	struct live_process *process;
	bool has_own_namespace;
	struct map ended_by_tid, earlier_by_tid; // since it last forgot, and before that
	struct map tid_by_own, translated_ids;	 // with a namespace of its own
};

void thread_ids_init(struct thread_ids *ids, struct live_process *process);
void thread_ids_deinit(struct thread_ids *ids);

void thread_ids_note_end(struct thread_ids *ids, const struct live_thread *thread);
// Of the threads that had ended by its last call, whose records have all been read.
void thread_ids_forget(struct thread_ids *ids);
// Replaces `*tid` by the collector's number for it. Returns 0 if no thread can have that number.
uint32_t thread_ids_find(struct thread_ids *ids, pid_t *tid);
