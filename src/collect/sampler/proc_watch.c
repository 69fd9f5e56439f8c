#include "collect/sampler/proc_watch.h"

#include "base/cleanup.h"
#include "base/macros.h"

// Each kind of look at /proc is followed by a rest this many times as long.
enum { REST_FACTOR = 30 };
// In less time than this, the kernel does not come back to a pid.
#define PID_REUSE_NS NS_PER_SECOND
enum { FEW_THREADS = 256 };

void proc_watch_deinit(struct proc_watch *watch)
{
	map_deinit(&watch->strangers);
	map_deinit(&watch->image_by_pid);
}

// A look costs its CPU time. By the wall clock, one preemption would bring a long blind spell.
static int64_t rest_until(int64_t start_cpu_ns)
{
	return monotonic_ns() + (own_cpu_ns() - start_cpu_ns) * REST_FACTOR;
}

void proc_watch_add(struct proc_watch *watch, pid_t pid, bool is_new)
{
	scoped_vec struct pids tids = {0};
	procfs_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		struct task_status status;
		if (tasks_thread(watch->tasks, *tid) || !procfs_status(pid, *tid, &status) ||
		    status.is_exiting)
			continue;
		if (!tasks_process(watch->tasks, pid))
			map_put(&watch->image_by_pid, (uint64_t)pid,
				(uint32_t)(status.image % MAP_NONE));
		tasks_adopt(watch->tasks, pid, *tid, is_new, monotonic_ns());
	}
}

static void forget_ended_images(struct proc_watch *watch)
{
	if (watch->image_by_pid.count <= 2 * watch->tasks->processes.count)
		return;
	scoped(map) struct map all = watch->image_by_pid;
	watch->image_by_pid = (struct map){0};
	map_for_each(slot, &all) {
		if (tasks_process(watch->tasks, (pid_t)slot->key))
			map_put(&watch->image_by_pid, slot->key, slot->value);
	}
}

void proc_watch_note_images(struct proc_watch *watch)
{
	map_deinit(&watch->image_by_pid);
	vec_for_each(process, &watch->tasks->processes) {
		pid_t pid = (*process)->account.pid;
		struct task_status status;
		if (procfs_status(pid, pid, &status))
			map_put(&watch->image_by_pid, (uint64_t)pid,
				(uint32_t)(status.image % MAP_NONE));
	}
}

// A launch makes the collector the parent of its targets' orphans.
static bool is_child_of_target(const struct proc_watch *watch, pid_t pid)
{
	struct task_status status;
	return pid != getpid() && procfs_status(pid, pid, &status) &&
	       (tasks_process(watch->tasks, status.parent) || status.parent == getpid());
}

static void scan_processes(struct proc_watch *watch, bool adopt_children)
{
	scoped_vec struct pids pids = {0};
	forget_ended_images(watch);
	scoped(map) struct map strangers_before = watch->strangers;
	watch->strangers = (struct map){0};
	procfs_processes(&pids);
	vec_for_each(pid, &pids) {
		if (tasks_process(watch->tasks, *pid))
			continue;
		if (adopt_children && map_get(&strangers_before, (uint64_t)*pid) == MAP_NONE &&
		    is_child_of_target(watch, *pid))
			proc_watch_add(watch, *pid, true);
		else
			map_put(&watch->strangers, (uint64_t)*pid, 0);
	}
}

void proc_watch_begin(struct proc_watch *watch)
{
	scan_processes(watch, false);
}

void proc_watch_scan_children(struct proc_watch *watch)
{
	if (watch->plan->follow_children)
		scan_processes(watch, true);
}

void proc_watch_scan(struct proc_watch *watch)
{
	if (monotonic_ns() < watch->next_scan_ns)
		return;
	int64_t start_cpu_ns = own_cpu_ns();
	for (size_t i = watch->tasks->processes.count; i--;)
		proc_watch_add(watch, watch->tasks->processes.items[i]->account.pid, true);
	proc_watch_scan_children(watch);
	watch->next_scan_ns = rest_until(start_cpu_ns);
}

bool proc_watch_look(const struct live_thread *thread, struct task_status *status)
{
	if (procfs_status(thread->process->account.pid, thread->tid, status) &&
	    !tasks_is_successor(thread, status))
		return !status->is_exiting;
	*status = (struct task_status){0};
	return false;
}

void proc_watch_remove(struct proc_watch *watch, struct live_thread *thread, int64_t now_ns)
{
	pid_t pid = thread->process->account.pid;
	struct task_status status;
	// The process may live on in threads that no scan has found yet.
	if (thread->process->account.threads.count == 1 && procfs_status(pid, pid, &status) &&
	    !tasks_is_successor(thread, &status))
		proc_watch_add(watch, pid, true);
	tasks_exit(watch->tasks, thread, now_ns);
}

struct live_thread *proc_watch_update(struct proc_watch *watch, struct live_thread *thread,
				      const struct task_status *status, int64_t now_ns)
{
	pid_t pid = thread->process->account.pid;
	uint32_t image = (uint32_t)(status->image % MAP_NONE);
	if (thread->tid == pid && image && image != map_get(&watch->image_by_pid, (uint64_t)pid)) {
		map_put(&watch->image_by_pid, (uint64_t)pid, image);
		tasks_exec(watch->tasks, pid, status->name, now_ns);
		thread = tasks_thread(watch->tasks, pid);
		tasks_reread_mappings(thread->process);
	} else if (strcmp(thread->name, status->name) != 0) {
		tasks_rename(watch->tasks, thread, status->name);
	}
	return thread;
}

static bool descends_from_target(const struct proc_watch *watch, pid_t pid)
{
	struct task_status status;
	for (int i = 0; i < DEEPEST_ANCESTRY && procfs_status(pid, pid, &status); i++) {
		if (is_child_of_target(watch, pid))
			return true;
		pid = status.parent;
	}
	return false;
}

void proc_watch_meet(struct proc_watch *watch, pid_t pid)
{
	struct live_thread *thread = tasks_thread(watch->tasks, pid);
	struct task_status status;
	if (thread && proc_watch_look(thread, &status)) {
		tasks_reread_mappings(
			proc_watch_update(watch, thread, &status, monotonic_ns())->process);
		return;
	}
	if (thread && !status.is_exiting)
		tasks_exit_process(watch->tasks, thread->process, monotonic_ns());
	if (watch->plan->follow_children && descends_from_target(watch, pid))
		proc_watch_add(watch, pid, true);
}

void proc_watch_catch_up(struct proc_watch *watch, int64_t since_ns)
{
	scoped_vec struct pids pids = {0};
	if (watch->plan->follow_children && monotonic_ns() - since_ns > PID_REUSE_NS)
		procfs_processes(&pids);
	// Numbers may have wrapped around, to a stranger's or to one below the parent's.
	vec_for_each(pid, &pids) {
		struct task_status status;
		if (!tasks_process(watch->tasks, *pid) && procfs_status(*pid, *pid, &status) &&
		    status.started_ns > since_ns && descends_from_target(watch, *pid))
			proc_watch_add(watch, *pid, true);
	}
	watch->next_scan_ns = 0;
	proc_watch_scan(watch);
}

void proc_watch_prune(struct proc_watch *watch)
{
	struct tasks *tasks = watch->tasks;
	for (size_t i = tasks->processes.count; i--;) {
		pid_t pid = tasks->processes.items[i]->account.pid;
		for (struct live_process *process; (process = tasks_process(tasks, pid));) {
			struct live_thread *first = (void *)process->account.threads.items[0];
			struct task_status status;
			if (proc_watch_look(first, &status))
				break;
			proc_watch_remove(watch, first, monotonic_ns());
		}
	}
}

void proc_watch_prune_threads(struct proc_watch *watch)
{
	struct tasks *tasks = watch->tasks;
	if (tasks->threads.count < 2 * watch->threads_after_pruning + FEW_THREADS)
		return;
	for (size_t i = tasks->threads.count; (i = MIN(i, tasks->threads.count));) {
		struct live_thread *thread = tasks->threads.items[--i];
		struct task_status status;
		if (!proc_watch_look(thread, &status))
			proc_watch_remove(watch, thread, monotonic_ns());
	}
	watch->threads_after_pruning = tasks->threads.count;
}

void proc_watch_mappings(struct live_process *process)
{
	if (monotonic_ns() < process->next_mappings_ns)
		return;
	int64_t start_cpu_ns = own_cpu_ns();
	tasks_reread_mappings(process);
	process->next_mappings_ns = rest_until(start_cpu_ns);
}

bool proc_watch_finds_new_code(struct live_process *process, enum walk_end end)
{
	if (end != WALK_BAD_FRAME && end != WALK_NO_RULE)
		return false;
	// Code without rules is often cut for good, which must not delay a look for the other kind.
	int64_t *next_ns = &process->next_search_ns[end == WALK_NO_RULE];
	if (monotonic_ns() < *next_ns)
		return false;
	int64_t start_cpu_ns = own_cpu_ns();
	uint64_t version = process->space_version;
	tasks_reread_mappings(process);
	if (process->space_version != version)
		return true;
	*next_ns = rest_until(start_cpu_ns);
	return false;
}
