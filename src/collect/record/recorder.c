#include "collect/record/recorder.h"

#include "base/info_keys.h"
#include "base/macros.h"

#include <inttypes.h>
#include <unistd.h>

#define SWEEPING_PERIOD_NS NS_PER_SECOND
#define WINDOW_NS (200 * NS_PER_MS)

// In place of the stack of a sample in a pause, and so of the remainder that follows it.
#define LEFT_OUT (MAP_NONE - 1)

static void write_record(void *trace, const struct trace_record *record)
{
	if (record->kind != TRACE_SAMPLE || record->sample.stack != LEFT_OUT)
		trace_write(trace, record);
}

static bool is_pid_reused(pid_t pid, int64_t known_since_ns)
{
	struct task_status status;
	return !procfs_status(pid, pid, &status) || status.started_ns > known_since_ns;
}

static bool look_at_thread(void *recorder, pid_t tid, struct code_space *space,
			   struct stack_memory *memory)
{
	struct recorder *r = recorder;
	const struct live_thread *thread = tasks_thread(&r->tasks, tid);
	if (!thread)
		return false;
	*space = tasks_code_of(thread->process);
	*memory = live_memory_view(&r->live, tid);
	return true;
}

static uint32_t stack_of_callers(void *recorder, const uint32_t *frames, size_t count)
{
	return stacks_extend(&((struct recorder *)recorder)->stacks, STACK_ROOT, frames, count);
}

static bool awaits_stack(void *recorder, const struct queued_sample *entry, int64_t age_ns)
{
	const struct recorder *r = recorder;
	return (entry->cut_point && age_ns < STITCH_WAIT_NS) ||
	       (entry->kernel_frame_count && !kernel_symbols_ready(r->stacks.kernel));
}

static void settle_stack(void *recorder, struct queued_sample *entry)
{
	struct recorder *r = recorder;
	struct trace_sample *sample = &entry->sample;
	if (entry->cut_point)
		sample->kind = stitcher_decide(&r->stitcher, entry->cut_point,
					       (int64_t)sample->time_ns, &sample->stack);
	if (pause_log_covers(&r->pauses, (int64_t)sample->time_ns)) {
		if (sample->event && !r->has_left_out_events)
			trace_write_info(r->trace, INFO_PAUSED_EVENTS, "1");
		r->has_left_out_events |= sample->event != 0;
		sample->stack = LEFT_OUT;
		return;
	}
	if (sample->kind == SAMPLE_STITCHED)
		entry->frame_count -= entry->spare_frame_count;
	// A process that is being made or ended has no stack of its own, so none is missing.
	if (!sample_is_complete(sample->kind) &&
	    stacks_at_birth_or_death(&r->stacks, entry->frames, entry->kernel_frame_count)) {
		sample->kind = SAMPLE_COMPLETE;
		sample->stack = STACK_ROOT;
		entry->frame_count = entry->kernel_frame_count;
	}
	sample->stack = stacks_extend(&r->stacks, sample->stack, entry->frames, entry->frame_count);
}

void recorder_init(struct recorder *r, struct trace_writer *trace, const struct unwind_arch *arch)
{
	struct record_sink sink = {write_record, trace};
	*r = (struct recorder){
		.trace = trace,
		.stitcher = {&r->walker, {monotonic_ns, look_at_thread, stack_of_callers, r}},
		.queue = {sink, awaits_stack, settle_stack, r},
		.ledger = {{monotonic_ns, process_cpu_ns, is_pid_reused},
			   &r->queue,
			   &r->schedule,
			   .is_paused = true,
			   .clock_lag_ns = cpu_clock_lag_ns(),
			   .cpu_count = (unsigned)sysconf(_SC_NPROCESSORS_ONLN)},
		.tasks = {trace, &r->modules, &r->stacks, &r->ledger, &r->schedule},
		.schedule = {sink},
	};
	modules_init(&r->modules, trace, arch);
	stacks_init(&r->stacks, &r->modules);
	walker_init(&r->walker, arch);
}

void recorder_deinit(struct recorder *r)
{
	tasks_deinit(&r->tasks);
	ledger_deinit(&r->ledger);
	schedule_deinit(&r->schedule);
	usable_cpus_deinit(&r->usable_cpus);
	live_memory_deinit(&r->live);
	sample_queue_deinit(&r->queue);
	pause_log_deinit(&r->pauses);
	stitcher_deinit(&r->stitcher);
	walk_deinit(&r->walk);
	walker_deinit(&r->walker);
	stacks_deinit(&r->stacks);
	modules_deinit(&r->modules);
}

void recorder_switch(struct recorder *r, struct live_thread *thread, enum run_state state,
		     int64_t time_ns)
{
	// Every sample says so again.
	if (state == RUN_RUNNING && thread->run_state == RUN_RUNNING)
		return;
	NOTIFY(&r->tasks, seen, thread, state, time_ns);
	tasks_set_run_state(thread, state, time_ns);
}

static void settle(struct recorder *r, int64_t now_ns, enum settling settling)
{
	bool has_census = r->ledger.lacks_switches && !r->ledger.is_paused;
	if (has_census)
		census_take(&r->census, &r->tasks, now_ns, settling);
	for (size_t i = r->tasks.processes.count; i--;) {
		struct live_process *process = r->tasks.processes.items[i];
		// The record of its exit would have come by now, had it not been lost.
		if (process->is_missing)
			tasks_exit_process(&r->tasks, process, now_ns);
		else if (!ledger_settle(&r->ledger, &process->account, now_ns, settling))
			process->is_missing = true;
	}
	parents_settle(&r->parents, &r->tasks, now_ns, settling);
	if (has_census)
		census_conclude(&r->census, &r->tasks, now_ns, settling);
	if (r->run_cpu_ns && r->tasks.last_main_thread_id)
		ledger_settle_total(&r->ledger, r->run_cpu_ns, r->tasks.last_main_thread_id,
				    now_ns);
	r->run_cpu_ns = 0;
	r->ledger.is_losing &= settling == SETTLE_FINAL;
	r->settled_ns = now_ns;
	tasks_poll_jit(&r->tasks);
}

static void close_window(struct recorder *r, int64_t now_ns)
{
	schedule_close_window(&r->schedule, now_ns);
	usable_cpus_write(&r->usable_cpus, r->trace);
	r->window_closed_ns = now_ns;
}

bool recorder_is_due_to_settle(const struct recorder *r, int64_t now_ns)
{
	// The next round may be a third of the period away.
	return now_ns - r->settled_ns >= SETTLING_PERIOD_NS - SETTLING_PERIOD_NS / 20;
}

static int64_t keep_pace(struct recorder *r, int64_t now_ns)
{
	struct pace_signs signs = {r->ledger.active_since_ns, (int64_t)r->queue.last_time_ns,
				   r->stitcher.added_samples, r->modules.missed};
	vec_for_each(process, &r->tasks.processes)
		signs.reads_live |= (*process)->linked || (*process)->jit_rows;
	return pace_next_round_ns(&r->pace, signs, now_ns);
}

int64_t recorder_tick(struct recorder *r, int64_t now_ns)
{
	if (now_ns - r->window_closed_ns >= WINDOW_NS)
		close_window(r, now_ns);
	int64_t wait_ns = keep_pace(r, now_ns);
	vec_for_each(each, &r->tasks.observations) {
		int64_t own_ns =
			each->observer->tick ? each->observer->tick(each->state, now_ns) : wait_ns;
		wait_ns = MIN(wait_ns, own_ns);
	}
	stitcher_read(&r->stitcher);
	if (recorder_is_due_to_settle(r, now_ns))
		settle(r, now_ns, SETTLE_ROUTINE);
	sample_queue_release(&r->queue, now_ns, false);
	if (now_ns - r->swept_ns >= SWEEPING_PERIOD_NS) {
		tasks_sweep_modules(&r->tasks);
		r->swept_ns = now_ns;
	}
	if (r->ledger.is_paused)
		return SETTLING_PERIOD_NS;
	return MIN(wait_ns, stitcher_next_reading_ns(&r->stitcher, now_ns));
}

static void flush(struct recorder *r, int64_t now_ns, enum settling settling)
{
	NOTIFY(&r->tasks, flush, now_ns);
	stitcher_read(&r->stitcher);
	settle(r, now_ns, settling);
	if (r->ledger.scaled_ns)
		trace_write_info(r->trace, INFO_SCALED_NS, "%" PRId64, r->ledger.scaled_ns);
	sample_queue_release(&r->queue, now_ns, true);
	close_window(r, now_ns);
}

void recorder_catch_up(struct recorder *r, int64_t now_ns)
{
	flush(r, now_ns, SETTLE_ROUTINE);
}

void recorder_prepare_pause(struct recorder *r)
{
	vec_for_each(process, &r->tasks.processes)
		ledger_read_ahead(&r->ledger, &(*process)->account);
}

void recorder_pause(struct recorder *r, int64_t now_ns)
{
	flush(r, now_ns, SETTLE_FINAL);
	r->ledger.is_paused = true;
	schedule_set_active(&r->schedule, false, now_ns);
}

void recorder_resume(struct recorder *r, int64_t now_ns)
{
	vec_for_each(process, &r->tasks.processes)
		ledger_skip_pause(&r->ledger, &(*process)->account);
	r->ledger.is_paused = false;
	r->ledger.active_since_ns = now_ns;
	schedule_set_active(&r->schedule, true, now_ns);
	parents_resume(&r->parents, &r->tasks);
	if (r->ledger.lacks_switches)
		census_resume(&r->census, &r->tasks, now_ns);
	NOTIFY(&r->tasks, resumed, now_ns);
}
