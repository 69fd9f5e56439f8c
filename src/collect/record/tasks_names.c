// Dates the names that threads take, and writes those that some time belongs to.
#include "base/macros.h"
#include "collect/record/tasks.h"

#include <stdio.h>

// More time than this, which no sample explains, is booked before its thread is renamed.
enum { MOST_UNBOOKED_INTERVALS = 4 };

void tasks_write_process(const struct live_process *process)
{
	struct trace_process record = {process->id, (uint32_t)process->account.pid, process->name};
	if (!process->is_newcomer)
		trace_write(process->tasks->trace,
			    &(struct trace_record){TRACE_PROCESS, .process = record});
}

void tasks_write_thread(const struct live_thread *thread, const char *name, int64_t since_ns)
{
	if (thread->is_newcomer)
		return;
	struct trace_thread record = {thread->account.id,
				      thread->process->id,
				      (uint32_t)thread->tid,
				      thread->continues,
				      name,
				      (uint64_t)since_ns};
	trace_write(thread->process->tasks->trace,
		    &(struct trace_record){TRACE_THREAD, .thread = record});
}

void tasks_write_name(struct live_thread *thread)
{
	if (thread->is_name_unwritten && !thread->has_given_name)
		tasks_write_thread(thread, thread->name, thread->named_ns);
	thread->is_name_unwritten = false;
}

void tasks_write_names(struct tasks *tasks)
{
	vec_for_each(tid, &tasks->renamed) {
		struct live_thread *thread = tasks_thread(tasks, *tid);
		if (thread)
			tasks_write_name(thread);
	}
	tasks->renamed.count = 0;
}

static void set_name(struct live_thread *thread, const char *name, int64_t time_ns)
{
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	thread->named_ns = time_ns;
	thread->is_name_unwritten = true;
}

void tasks_rename(struct tasks *tasks, struct live_thread *thread, const char *name)
{
	set_name(thread, name, (int64_t)tasks->ledger->queue->last_time_ns + 1);
	tasks_write_name(thread);
}

void tasks_rename_at(struct live_thread *thread, const char *name, int64_t time_ns)
{
	struct tasks *tasks = thread->process->tasks;
	int64_t most_ns = MOST_UNBOOKED_INTERVALS * tasks->ledger->interval_ns;
	if (time_ns - thread->settled_ns > most_ns &&
	    ledger_unbooked_ns(tasks->ledger, &thread->account, time_ns) > most_ns) {
		thread->settled_ns = time_ns;
		tasks_write_name(thread);
		ledger_settle(tasks->ledger, &thread->process->account, time_ns, SETTLE_ROUTINE);
	}
	if (!thread->is_name_unwritten)
		vec_push(&tasks->renamed, thread->tid);
	set_name(thread, name, time_ns);
}

void tasks_give_name(struct live_process *process, uint32_t id, pid_t tid, const char *name,
		     int64_t time_ns)
{
	struct live_thread ended = {.account.id = id, .process = process, .tid = tid};
	struct live_thread *thread = tasks_thread(process->tasks, tid);
	thread = thread && thread->account.id == id ? thread : &ended;
	// The kernel's records may be ahead of the program's, and must not undo this.
	tasks_write_thread(thread, name,
			   thread->has_given_name ? time_ns : MAX(time_ns, thread->named_ns));
	thread->has_given_name = true;
}
