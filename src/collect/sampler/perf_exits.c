#include "collect/sampler/perf_exits.h"

#include <string.h>

// How long a thread is taken to need for its end, where only its samples are missed after that.
#define SAMPLED_ENDING_NS (20 * NS_PER_MS)
#define LONGEST_ENDING_NS (200 * NS_PER_MS)

void perf_exits_deinit(struct perf_exits *e)
{
	vec_deinit(&e->dying);
	vec_deinit(&e->escapees);
}

// The kernel also reports an exit when it takes the events from a program that gains privileges.
static void check_for_escape(struct perf_exits *e, struct live_thread *thread)
{
	struct escapee escapee = {thread->tid};
	thread->process->account.has_escaped =
		procfs_status(thread->tid, thread->tid, &escapee.status) &&
		!escapee.status.is_exiting && !tasks_is_successor(thread, &escapee.status);
	escapee.seen_ns = monotonic_ns();
	if (thread->process->account.has_escaped)
		vec_push(&e->escapees, escapee);
}

static void report_escapes(struct perf_exits *e, int64_t now_ns)
{
	struct ledger *ledger = e->tasks->ledger;
	size_t kept = 0;
	vec_for_each(escapee, &e->escapees) {
		if (escapee->seen_ns > now_ns) {
			e->escapees.items[kept++] = *escapee;
		} else if (!escapee->is_successor && !ledger->lost_a_process) {
			ledger->lost_a_process = true;
			tell(e->plan->listener, MESSAGE_WARNING,
			     "%s (PID %d) gained privileges, as setuid programs do, so the kernel "
			     "stopped sampling it and its children: run Kelvin as the user that it "
			     "becomes",
			     escapee->status.name, escapee->pid);
		}
	}
	e->escapees.count = kept;
}

void perf_exits_see_fork(struct perf_exits *e, pid_t tid)
{
	vec_for_each(escapee, &e->escapees)
		escapee->is_successor |= escapee->pid == tid;
}

void perf_exits_see_mapping(struct live_thread *thread)
{
	thread->process->dying_threads -= thread->is_dying;
	thread->is_dying = false;
}

void perf_exits_take(struct perf_exits *e, struct live_thread *thread, int64_t time_ns)
{
	struct process_account *process = &thread->process->account;
	if (!e->are_inherited) {
		thread->process->dying_threads += !thread->is_dying;
		thread->is_dying = true;
		vec_push(&e->dying,
			 (struct dying_thread){thread->tid, thread->account.id, time_ns});
		return;
	}
	if (process->pid == thread->tid && process->threads.count == 1)
		check_for_escape(e, thread);
	tasks_exit(e->tasks, thread, time_ns);
}

// The exit record may be that of an exec which gains privileges, with the rest still to be read.
// So the end is put at the time of the look at /proc, and waits for the records up to then.
static int64_t process_end_ns(const struct live_thread *thread, int64_t age_ns, int64_t now_ns)
{
	pid_t pid = thread->process->account.pid;
	struct task_status status;
	if (!procfs_status(pid, pid, &status))
		return monotonic_ns();
	if (!status.is_exiting)
		return tasks_is_successor(thread, &status) || age_ns >= LONGEST_ENDING_NS ? now_ns
											  : 0;
	// Freeing a large process takes seconds, and its clock can be read only until it is reaped.
	if (status.state != 'Z' || status.threads > 1)
		return 0;
	bool may_have_executed = thread->tid == pid && strcmp(status.name, thread->name) != 0;
	return may_have_executed ? monotonic_ns() : now_ns;
}

// 0 while that is not known.
static int64_t end_ns(const struct perf_exits *e, const struct live_thread *thread, int64_t age_ns,
		      int64_t now_ns)
{
	const struct live_process *process = thread->process;
	if (!e->tasks->ledger->lacks_switches)
		return age_ns >= LONGEST_ENDING_NS ? now_ns : 0;
	if (process->dying_threads < process->account.threads.count)
		return age_ns >= SAMPLED_ENDING_NS ? now_ns : 0;
	return process_end_ns(thread, age_ns, now_ns);
}

void perf_exits_catch_up(struct perf_exits *e, int64_t now_ns, bool is_last)
{
	size_t kept = 0;
	vec_for_each(dying, &e->dying) {
		struct live_thread *thread = tasks_thread(e->tasks, dying->tid);
		if (!thread || thread->account.id != dying->id || !thread->is_dying)
			continue;
		if (!dying->end_ns && !is_last)
			dying->end_ns = end_ns(e, thread, now_ns - dying->time_ns, now_ns);
		if (dying->end_ns && dying->end_ns <= now_ns)
			tasks_exit(e->tasks, thread, dying->end_ns);
		else if (is_last)
			tasks_exit(e->tasks, thread, now_ns);
		else
			e->dying.items[kept++] = *dying;
	}
	e->dying.count = kept;
	report_escapes(e, now_ns);
}
