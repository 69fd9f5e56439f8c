#include "collect/sampler/deaf_spell.h"

#include "base/macros.h"

#define SWEEPING_PERIOD_NS NS_PER_SECOND

static void begin(struct deaf_spell *spell)
{
	const struct sampling_plan *plan = spell->watch.plan;
	proc_watch_note_images(&spell->watch);
	// By the first round, a launched child has become its program.
	if (plan->is_launch && plan->start_paused && !spell->has_ever_begun)
		proc_watch_add(&spell->watch, plan->roots.items[0], true);
	spell->has_begun = spell->has_ever_begun = true;
}

// The last one stays while the events have any thread, or an attach would end too early.
static void sweep(struct tasks *tasks, size_t kept, int64_t now_ns)
{
	for (size_t i = tasks->processes.count; i-- && tasks->processes.count > kept;) {
		struct live_process *process = tasks->processes.items[i];
		if (!kept || process_cpu_ns(process->account.pid) < 0)
			tasks_exit_process(tasks, process, now_ns);
	}
}

void deaf_spell_go_on(struct deaf_spell *spell, int64_t now_ns)
{
	if (!spell->has_begun)
		begin(spell);
	bool have_ended = perf_events_have_ended(spell->events);
	if (!have_ended && now_ns - spell->swept_ns < SWEEPING_PERIOD_NS)
		return;
	if (spell->watch.plan->is_launch)
		proc_watch_prune_threads(&spell->watch);
	sweep(spell->watch.tasks, !have_ended, now_ns);
	spell->swept_ns = now_ns;
}

void deaf_spell_end(struct deaf_spell *spell)
{
	if (!spell->has_begun)
		begin(spell);
	spell->has_begun = false;
	struct tasks *tasks = spell->watch.tasks;
	// Exits and execs shorten the list as it is walked.
	for (size_t i = tasks->threads.count; (i = MIN(i, tasks->threads.count));) {
		struct live_thread *thread = tasks->threads.items[--i];
		struct task_status status;
		if (proc_watch_look(thread, &status))
			proc_watch_update(&spell->watch, thread, &status, monotonic_ns());
		else
			proc_watch_remove(&spell->watch, thread, monotonic_ns());
	}
	spell->watch.next_scan_ns = 0;
	proc_watch_scan(&spell->watch);
	vec_for_each(process, &tasks->processes)
		tasks_reread_mappings(*process);
}
