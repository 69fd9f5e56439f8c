#include "collect/record/newcomers.h"

void newcomer_introduce_process(struct live_process *process)
{
	if (!process->is_newcomer)
		return;
	process->is_newcomer = false;
	tasks_write_process(process);
	// Its main thread may have ended.
	struct live_thread *first = (struct live_thread *)process->account.threads.items[0];
	process->account.main_thread = first->account.id;
	// The trace has none of its earlier images, so it must count this one.
	vec_for_each(thread, &process->account.threads)
		((struct live_thread *)*thread)->continues = false;
	newcomer_introduce_thread(first);
}

void newcomer_introduce_thread(struct live_thread *thread)
{
	newcomer_introduce_process(thread->process);
	if (!thread->is_newcomer)
		return;
	thread->is_newcomer = false;
	tasks_write_thread(thread, thread->name, 0);
}

void newcomers_introduce_all(struct tasks *tasks)
{
	vec_for_each(thread, &tasks->threads)
		newcomer_introduce_thread(*thread);
	// Its code is to be named by the time of its first sample.
	tasks_poll_jit(tasks);
}
