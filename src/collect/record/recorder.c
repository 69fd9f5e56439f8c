#include "collect/record/recorder.h"

#include "base/macros.h"
#include "binary/unwind/chain.h"

#include <unistd.h>

#define SWEEPING_PERIOD_NS NS_PER_SECOND
// The first sample of a stack deeper than its copy waits this long to be noticed; later ones less.
#define RELAXED_TICK_NS (10 * NS_PER_MS)
#define WINDOW_NS (200 * NS_PER_MS)

enum { LEAST_PAGE_BYTES = 4096, BRIDGED_BYTES = 64 << 10 }; // as much as the largest copy

static void write_record(void *trace, const struct trace_record *record)
{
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
	schedule_deinit(&r->schedule);
	usable_cpus_deinit(&r->usable_cpus);
	live_memory_deinit(&r->live);
	sample_queue_deinit(&r->queue);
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

enum walk_end recorder_walk(struct recorder *r, struct live_process *process,
			    const struct raw_sample *raw)
{
	r->walk.frames.count = r->walk.spare_frames = 0;
	if (!raw->regs.known)
		return raw->kernel_pc_count ? WALK_ROOT : WALK_BAD_FRAME;
	// Until an exec returns, the registers are those of the program that it replaced.
	if (process->is_entering_program && raw->kernel_pc_count &&
	    !address_space_find(&process->space, raw->regs.values[r->walker.arch->pc]))
		return WALK_ROOT;
	process->is_entering_program = false;
	struct code_space space = tasks_code_of(process);
	space.time_ns = raw->time_ns;
	walk_start(&r->walker, &space, &raw->regs, &r->walk);
	if (regs_are_foreign(&raw->regs, r->walker.arch))
		return WALK_NO_RULE;
	enum walk_end end = walk_on(&r->walker, &space, &raw->stack, false, &r->walk);
	if (end != WALK_COPY_ENDED)
		return end;
	return walk_on_by_chain(&r->walker, &space, &raw->stack,
				raw->regs.values[r->walker.arch->fp], raw->chain, &r->walk);
}

static void gather_frames(struct recorder *r, const struct raw_sample *raw,
			  struct queued_sample *entry)
{
	entry->kernel_frame_count = (uint32_t)raw->kernel_pc_count;
	entry->spare_frame_count = entry->cut_point ? (uint32_t)r->walk.spare_frames : 0;
	size_t walked = r->walk.frames.count + entry->spare_frame_count;
	entry->frames = xreallocarray(NULL, raw->kernel_pc_count + walked, sizeof(uint32_t));
	// All but the first are return addresses, which lie just after their calls.
	for (size_t i = 0; i < raw->kernel_pc_count; i++)
		entry->frames[entry->frame_count++] =
			stacks_frame(&r->stacks, NULL, raw->kernel_pcs[i] - (i > 0));
	for (size_t i = 0; i < walked; i++)
		entry->frames[entry->frame_count++] = r->walk.frames.items[i].frame;
}

// The kernel's copy ends at the first page that was never touched, as in a large array that is half
// used. Touching such pages lets later copies pass. The frames below tend to have more of them, but
// a first thread's stack would grow if those were read.
static void bridge_hole(struct recorder *r, const struct live_thread *thread,
			const struct stack_memory *stack)
{
	uint64_t end = stack->start + stack->copy.size;
	uint64_t wanted = walk_frame_address(&r->walk) ?: end;
	if (end % LEAST_PAGE_BYTES || wanted - stack->start > BRIDGED_BYTES)
		return;
	live_memory_touch(&r->live, thread->tid, end, BRIDGED_BYTES);
	if (thread->tid != thread->process->account.pid)
		live_memory_touch(&r->live, thread->tid, stack->start - BRIDGED_BYTES,
				  BRIDGED_BYTES);
}

static bool is_wanted(const struct recorder *r, const struct raw_sample *raw)
{
	return !r->ledger.is_paused && raw->time_ns >= r->ledger.active_since_ns;
}

void recorder_add_walked(struct recorder *r, struct live_thread *thread,
			 const struct raw_sample *raw, enum walk_end end)
{
	if (!is_wanted(r, raw))
		return;
	thread->account.cpu = raw->cpu;
	usable_cpus_see(&r->usable_cpus, thread->tid, raw->time_ns);
	struct queued_sample entry = {{
		.time_ns = (uint64_t)raw->time_ns,
		.weight_ns = (uint64_t)raw->period_ns,
		.thread = thread->account.id,
		.stack = end == WALK_ROOT ? STACK_ROOT : STACK_TRUNCATED,
		.cpu = raw->cpu,
		.kind = regs_are_foreign(&raw->regs, r->walker.arch) && end != WALK_ROOT
				? SAMPLE_CUT_FOREIGN
				: sample_kind_of_walk(end),
		.concurrency = MAX(r->schedule.runnable, 1U),
		.event = raw->event,
	}};
	if (!raw->event) {
		ledger_sample(&r->ledger, &thread->account, raw->period_ns, raw->time_ns);
		entry.account = thread->process->account.pid;
	}
	if (end == WALK_COPY_ENDED && !raw->stack.read_beyond) {
		bridge_hole(r, thread, &raw->stack);
		entry.cut_point = stitcher_add(&r->stitcher, thread->tid, &r->walk);
	}
	gather_frames(r, raw, &entry);
	sample_queue_push(&r->queue, entry);
}

void recorder_sample(struct recorder *r, struct live_thread *thread, const struct raw_sample *raw)
{
	if (is_wanted(r, raw))
		recorder_add_walked(r, thread, raw, recorder_walk(r, thread->process, raw));
}

static void settle(struct recorder *r, int64_t now_ns, enum settling settling)
{
	for (size_t i = r->tasks.processes.count; i--;) {
		struct live_process *process = r->tasks.processes.items[i];
		// The record of its exit would have come by now, had it not been lost.
		if (process->is_missing)
			tasks_exit_process(&r->tasks, process, now_ns);
		else if (!ledger_settle(&r->ledger, &process->account, now_ns, settling))
			process->is_missing = true;
	}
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
	return now_ns - r->settled_ns >= SETTLING_PERIOD_NS;
}

int64_t recorder_tick(struct recorder *r, int64_t now_ns)
{
	if (now_ns - r->window_closed_ns >= WINDOW_NS)
		close_window(r, now_ns);
	int64_t wait_ns = RELAXED_TICK_NS;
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
	sample_queue_release(&r->queue, now_ns, true);
	close_window(r, now_ns);
}

void recorder_catch_up(struct recorder *r, int64_t now_ns)
{
	flush(r, now_ns, SETTLE_ROUTINE);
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
	NOTIFY(&r->tasks, resumed, now_ns);
}
