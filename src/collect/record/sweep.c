#include "collect/record/sweep.h"

static void keep_tasks(struct tasks *tasks)
{
	vec_for_each(thread, &tasks->threads)
		trace_keep(tasks->trace, TRACE_THREAD, (*thread)->account.id);
	trace_keep(tasks->trace, TRACE_THREAD, tasks->last_main_thread_id);
	vec_for_each(reaped, &tasks->ledger->reaping.ended)
		trace_keep(tasks->trace, TRACE_THREAD, reaped->thread);
	vec_for_each(each, &tasks->processes) {
		const struct live_process *process = *each;
		trace_keep(tasks->trace, TRACE_PROCESS, process->id);
		trace_keep(tasks->trace, TRACE_THREAD, process->account.main_thread);
		if (process->dynamic_code)
			trace_keep(tasks->trace, TRACE_MODULE, process->dynamic_code->id);
	}
}

static void keep_queued(struct recorder *r)
{
	vec_for_each(entry, &r->queue.waiting) {
		trace_keep(r->trace, TRACE_THREAD, entry->sample.thread);
		trace_keep(r->trace, TRACE_STACK, entry->sample.stack);
		for (uint32_t i = 0; i < entry->frame_count; i++)
			r->stacks.frames.items[entry->frames[i]].is_used = true;
	}
	map_for_each(slot, &r->queue.last_stack_by_thread)
		trace_keep(r->trace, TRACE_STACK, slot->value);
}

// Walkers cache frames by the version of their space, and must ask again for those that they use.
static void forget_frames(struct recorder *r)
{
	stitcher_forget_histories(&r->stitcher);
	stacks_forget_frames(&r->stacks);
	vec_for_each(process, &r->tasks.processes)
		(*process)->space_version = ++r->tasks.last_space_version;
}

void recorder_sweep(struct recorder *r, int64_t until_ns, const struct sweep *sweep)
{
	// The last names of a process that has ended go before its module does.
	tasks_poll_jit(&r->tasks);
	keep_tasks(&r->tasks);
	keep_queued(r);
	NOTIFY(&r->tasks, keep, sweep);
	if (sweep->forgets_frames)
		forget_frames(r);
	stitcher_forget_stacks(&r->stitcher);
	trace_sweep(r->trace, (uint64_t)until_ns);
	stacks_follow_sweep(&r->stacks);
}
