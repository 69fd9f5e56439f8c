// Keeps `tasks` up to date by looking at /proc, for a sampler that the kernel tells nothing.
#pragma once

#include "collect/sampler/sampler.h"

// Zero, with the first two set, is ready.
struct proc_watch {
	const struct sampling_plan *plan;
	struct tasks *tasks;
	struct map strangers; // processes that are known not to be targets
	struct map image_by_pid;
	int64_t next_scan_ns;
	size_t threads_after_pruning;
};

void proc_watch_deinit(struct proc_watch *watch);

// Adopts a process and its threads.
void proc_watch_add(struct proc_watch *watch, pid_t pid, bool is_new);
// Takes note of the program that each known process runs now, to tell a later exec.
void proc_watch_note_images(struct proc_watch *watch);
// Rules out every process that exists now and was not added.
void proc_watch_begin(struct proc_watch *watch);
void proc_watch_scan_children(struct proc_watch *watch);
// Adopts new threads and children, unless it did so a moment ago.
void proc_watch_scan(struct proc_watch *watch);
// The same at once, when there has been no scan since `since_ns`.
void proc_watch_catch_up(struct proc_watch *watch, int64_t since_ns);
// Removes the processes that have ended, for about one look at each.
void proc_watch_prune(struct proc_watch *watch);
// The link adopts threads during a pause. This removes those that have ended, once they are many.
void proc_watch_prune_threads(struct proc_watch *watch);
// Adopts a descendant of a target without waiting for a scan, or notes its exec.
void proc_watch_meet(struct proc_watch *watch, pid_t pid);
// False if the thread has ended. The status is then zero, unless it is still the thread's.
bool proc_watch_look(const struct live_thread *thread, struct task_status *status);
void proc_watch_remove(struct proc_watch *watch, struct live_thread *thread, int64_t now_ns);
// Notes a thread's exec or new name. Returns the thread, which an exec replaces.
struct live_thread *proc_watch_update(struct proc_watch *watch, struct live_thread *thread,
				      const struct task_status *status, int64_t now_ns);
// Rereads the mappings, in case a library was replaced, as often as that stays cheap.
void proc_watch_mappings(struct live_process *process);
// Rereads them if a walk that ended so may have met new code, and says whether they changed. It
// rests only after a look in vain.
bool proc_watch_finds_new_code(struct live_process *process, enum walk_end end);
