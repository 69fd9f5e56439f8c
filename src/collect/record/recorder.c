#include "collect/record/recorder.h"

#include "base/macros.h"

#include <unistd.h>

#define SWEEPING_PERIOD_NS NS_PER_SECOND
// The first sample of a stack deeper than its copy waits this long to be noticed; later ones less.
#define RELAXED_TICK_NS (10 * NS_PER_MS)
#define WINDOW_NS (200 * NS_PER_MS)
// A wait that goes on is written in pieces of at least this length.
#define LEAST_WAIT_PIECE_NS (300 * NS_PER_MS)
// A wait has to last about this long to be sure of a peek.
#define PEEKING_TICK_NS (3 * NS_PER_MS)
#define MOST_PEEKING_NS (5 * NS_PER_MS)
enum { PEEKING_FRACTION = 8 };

static const enum sample_kind kind_by_end[] = {
	[WALK_ROOT] = SAMPLE_COMPLETE,	       [WALK_COPY_ENDED] = SAMPLE_CUT_COPY,
	[WALK_NO_RULE] = SAMPLE_CUT_NO_RULE,   [WALK_BAD_FRAME] = SAMPLE_CUT_BAD_FRAME,
	[WALK_TOO_DEEP] = SAMPLE_CUT_TOO_DEEP,
};

static bool code_of_thread(void *tasks, pid_t tid, struct code_space *space)
{
	const struct live_thread *thread = tasks_thread(tasks, tid);
	if (thread)
		*space = tasks_code_of(thread->process);
	return thread;
}

void recorder_init(struct recorder *r, struct trace_writer *trace, const struct unwind_arch *arch)
{
	*r = (struct recorder){
		.trace = trace,
		.stitcher = {&r->walker, &r->stacks, code_of_thread, &r->tasks},
		.queue = {trace, &r->stacks, &r->stitcher},
		.ledger = {&r->queue, &r->schedule, .is_paused = true,
			   .clock_lag_ns = cpu_clock_lag_ns(),
			   .cpu_count = (unsigned)sysconf(_SC_NPROCESSORS_ONLN)},
		.tasks = {trace, &r->modules, &r->stacks, &r->ledger},
		.schedule = {trace},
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
	sync_objects_deinit(&r->objects);
	wait_peeks_deinit(&r->peeks);
	run_queue_deinit(&r->run_queue);
	map_deinit(&r->holder_by_caller);
	wait_sites_deinit(&r->sites);
	sample_queue_deinit(&r->queue);
	stitcher_deinit(&r->stitcher);
	walk_deinit(&r->walk);
	walker_deinit(&r->walker);
	stacks_deinit(&r->stacks);
	modules_deinit(&r->modules);
}

void recorder_expect_kernel(struct recorder *r)
{
	r->stacks.kernel = r->stacks.kernel ?: kernel_symbols_load();
}

void recorder_switch(struct recorder *r, struct live_thread *thread, enum run_state state,
		     int64_t time_ns)
{
	thread->account.schedule.cpu = thread->account.cpu;
	thread->account.schedule.ran_ns = thread->account.ran_ns;
	if (r->schedule.records_waits && !r->wait_limits.is_polled)
		run_queue_see_switch(&r->run_queue, thread, state);
	schedule_change(&r->schedule, &thread->account.schedule, state, time_ns);
	if (state == RUN_BLOCKED && r->schedule.records_waits && r->schedule.is_active)
		wait_peeks_want(&r->peeks, thread);
}

enum walk_end recorder_walk(struct recorder *r, struct live_process *process,
			    const struct raw_sample *raw)
{
	r->walk.frames.count = 0;
	if (!raw->regs.known)
		return raw->kernel_pc_count ? WALK_ROOT : WALK_BAD_FRAME;
	// Until an exec returns, the registers are those of the program that it replaced.
	if (process->is_entering_program && raw->kernel_pc_count &&
	    !address_space_find(&process->space, raw->regs.values[r->walker.arch->pc]))
		return WALK_ROOT;
	process->is_entering_program = false;
	struct code_space space = tasks_code_of(process);
	walk_start(&r->walker, &space, &raw->regs, &r->walk);
	return raw->is_foreign ? WALK_NO_RULE
			       : walk_on(&r->walker, &space, &raw->stack, false, &r->walk);
}

static void gather_frames(struct recorder *r, const struct raw_sample *raw,
			  struct queued_sample *entry)
{
	entry->kernel_frame_count = (uint32_t)raw->kernel_pc_count;
	entry->frames =
		xreallocarray(NULL, raw->kernel_pc_count + r->walk.frames.count, sizeof(uint32_t));
	for (size_t i = 0; i < raw->kernel_pc_count; i++)
		entry->frames[entry->frame_count++] =
			stacks_frame(&r->stacks, NULL, raw->kernel_pcs[i] - (i > 0));
	vec_for_each(frame, &r->walk.frames)
		entry->frames[entry->frame_count++] = frame->frame;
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
		.kind = raw->is_foreign && end != WALK_ROOT ? SAMPLE_CUT_FOREIGN : kind_by_end[end],
		.concurrency = MAX(r->schedule.runnable, 1U),
		.event = raw->event,
	}};
	if (!raw->event) {
		ledger_sample(&r->ledger, &thread->account, raw->period_ns, raw->time_ns);
		entry.account = thread->process->account.pid;
	}
	if (end == WALK_COPY_ENDED && !raw->stack.read_beyond)
		entry.seam = stitcher_add(&r->stitcher, thread->tid, &r->walk);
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

void recorder_write_limits(struct recorder *r)
{
	struct wait_limits *limits = &r->wait_limits;
	limits->lacks_peeks = r->peeks.was_refused;
	limits->lacks_run_queue = r->run_queue.is_missing;
	limits->lacks_room_for_objects = r->objects.known.count >= MOST_SYNC_OBJECTS;
	if (r->schedule.records_waits && !wait_limits_equal(limits, &r->written_limits))
		wait_limits_write(limits, r->trace);
	r->written_limits = *limits;
}

static void close_window(struct recorder *r, int64_t now_ns, int64_t least_piece_ns)
{
	schedule_close_window(&r->schedule, now_ns);
	usable_cpus_write(&r->usable_cpus, r->trace);
	r->window_closed_ns = now_ns;
	if (!r->schedule.records_waits)
		return;
	vec_for_each(thread, &r->tasks.threads) {
		struct thread_schedule *schedule = &(*thread)->account.schedule;
		// A piece that is written before its peek has no stack.
		if (!least_piece_ns ||
		    (now_ns - schedule->since_ns >= least_piece_ns &&
		     (!schedule->wants_peek || now_ns - schedule->since_ns >= NS_PER_SECOND)))
			schedule_cut(&r->schedule, schedule, now_ns);
	}
	recorder_write_limits(r);
}

static void peek_at_waits(struct recorder *r, int64_t now_ns)
{
	if (!r->peeks.wanted.count || !r->schedule.is_active ||
	    now_ns - r->peeked_ns < PEEKING_TICK_NS / 2)
		return;
	wait_peeks_run(r, MIN((now_ns - r->peeked_ns) / PEEKING_FRACTION, MOST_PEEKING_NS));
	r->peeked_ns = now_ns;
}

bool recorder_is_due_to_settle(const struct recorder *r, int64_t now_ns)
{
	return now_ns - r->settled_ns >= SETTLING_PERIOD_NS;
}

int64_t recorder_tick(struct recorder *r, int64_t now_ns)
{
	if (now_ns - r->window_closed_ns >= WINDOW_NS)
		close_window(r, now_ns, LEAST_WAIT_PIECE_NS);
	if (r->schedule.is_active)
		run_queue_read(&r->run_queue, &r->tasks, now_ns);
	peek_at_waits(r, now_ns);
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
	return MIN(r->schedule.records_waits ? PEEKING_TICK_NS : RELAXED_TICK_NS,
		   stitcher_next_reading_ns(&r->stitcher, now_ns));
}

static void flush(struct recorder *r, int64_t now_ns, enum settling settling)
{
	run_queue_read_all(&r->run_queue, &r->tasks);
	stitcher_read(&r->stitcher);
	settle(r, now_ns, settling);
	sample_queue_release(&r->queue, now_ns, true);
	close_window(r, now_ns, 0);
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
		ledger_skip_pause(&(*process)->account);
	r->ledger.is_paused = false;
	r->ledger.active_since_ns = now_ns;
	schedule_set_active(&r->schedule, true, now_ns);
	vec_for_each(thread, &r->tasks.threads)
		recorder_switch(r, *thread, (*thread)->account.schedule.state, now_ns);
	run_queue_read_all(&r->run_queue, &r->tasks);
}
