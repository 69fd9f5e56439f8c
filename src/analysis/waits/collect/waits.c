#include "analysis/waits/collect/run_queue.h"

#include "analysis/waits/collect/keep.h"
#include "analysis/waits/collect/wait_peek.h"
#include "analysis/waits/collect/wait_switch.h"
#include "analysis/waits/info_keys.h"

// A wait that goes on is written in pieces of at least this length.
#define LEAST_PIECE_NS (300 * NS_PER_MS)
#define CUTTING_PERIOD_NS (200 * NS_PER_MS)

static void *open_waits(struct recorder *recorder)
{
	return xmemdup(&(struct waits){recorder}, sizeof(struct waits));
}

static void begin(void *state, const struct sampler *sampler)
{
	struct waits *w = state;
	w->limits.is_polled = sampler->is_polled;
	w->limits.lacks_switch_stacks = !sampler->switch_stack_bytes;
	trace_write_info(w->recorder->trace, INFO_RECORDS_WAITS, "1");
}

static void deinit(void *state)
{
	struct waits *w = state;
	sync_objects_deinit(&w->objects);
	free(w->limits.written);
	vec_deinit(&w->sites);
	map_deinit(&w->site_by_frames);
	vec_deinit(&w->owner_by_frame);
	map_deinit(&w->holder_by_caller);
	vec_deinit(&w->unpeeked);
	vec_deinit(&w->unread);
	map_deinit(&w->frame_by_call);
	free(w);
}

static void see(void *state, struct live_thread *thread, enum run_state run_state, int64_t time_ns)
{
	struct waits *w = state;
	const struct schedule *schedule = &w->recorder->schedule;
	// A sampler that polls reads the run queue itself.
	if (!w->limits.is_polled)
		run_queue_see(w, thread, run_state);
	off_cpu_see(schedule, &waits_of(thread)->off_cpu,
		    &(struct sighting){run_state, time_ns, thread->account.cpu,
				       thread->account.ran_ns});
	if (run_state == RUN_BLOCKED && schedule->is_active)
		wait_peeks_want(w, thread);
}

static void end_thread(void *state, struct live_thread *thread, int64_t time_ns)
{
	struct waits *w = state;
	off_cpu_cut(&w->recorder->schedule, &waits_of(thread)->off_cpu, time_ns);
}

static void add_delay(void *state, struct live_thread *thread, int64_t length_ns, int64_t now_ns)
{
	struct waits *w = state;
	off_cpu_add_preemption(&w->recorder->schedule, &waits_of(thread)->off_cpu, length_ns,
			       now_ns);
}

// Its waits since it asked were for the collector. Most are too brief to be seen any other way.
static void note_answer(void *state, struct live_thread *thread, int64_t asked_ns)
{
	struct waits *w = state;
	struct off_cpu *off_cpu = &waits_of(thread)->off_cpu;
	off_cpu->collector_object =
		sync_object_of_type(&w->objects, thread->process, SYNC_COLLECTOR);
	off_cpu->asked_ns = asked_ns;
	off_cpu->answered_ns = monotonic_ns();
}

static void cut_waits(struct waits *w, int64_t now_ns, bool cuts_all)
{
	vec_for_each(thread, &w->recorder->tasks.threads) {
		struct thread_waits *own = waits_of(*thread);
		// A piece that is written before its peek has no stack.
		int64_t least_ns = own->wants_peek ? NS_PER_SECOND : LEAST_PIECE_NS;
		if (cuts_all || now_ns - own->off_cpu.since_ns >= least_ns)
			off_cpu_cut(&w->recorder->schedule, &own->off_cpu, now_ns);
	}
	w->cut_ns = now_ns;
	waits_write_limits(w);
}

static int64_t tick(void *state, int64_t now_ns)
{
	struct waits *w = state;
	if (now_ns - w->cut_ns >= CUTTING_PERIOD_NS)
		cut_waits(w, now_ns, false);
	if (w->recorder->schedule.is_active) {
		run_queue_read(w, now_ns);
		wait_peeks_run(w, now_ns);
	}
	return PEEKING_TICK_NS;
}

static void flush(void *state, int64_t now_ns)
{
	run_queue_read_all(state);
	cut_waits(state, now_ns, true);
}

// Those that blocked during the pause want a peek, and its time on the run queue is set aside.
static void resume(void *state, int64_t now_ns)
{
	struct waits *w = state;
	vec_for_each(thread, &w->recorder->tasks.threads) {
		see(w, *thread, (*thread)->run_state, now_ns);
		struct trace_episode *member = &waits_of(*thread)->held_member;
		if (member->thread)
			trace_write(w->recorder->trace,
				    &(struct trace_record){TRACE_EPISODE, .episode = *member});
		*member = (struct trace_episode){0};
	}
	run_queue_resume(w);
}

static const struct observer observer = {
	.thread_ending = end_thread,
	.seen = see,
	.blocking = wait_switch_see,
	.delayed = add_delay,
	.answered = note_answer,
	.tick = tick,
	.flush = flush,
	.resumed = resume,
	.keep = waits_keep,
};

static const struct collect_type types[] = {
	{"threading", "tr",
	 "Hotspots, and where threads wait, on what and for whom; OpenMP regions.",
	 .analyses = {[COLLECTED_waits] = true},
	 .next_steps = {"hotspots -group-by sync-object", "callstacks -sort-desc wait-time",
			"regions"}},
	{"concurrency", "cc", "The same as threading.", "threading"},
	{"locksandwaits", "lw", "The same as threading.", "threading"},
	{0},
};

const struct analysis_collection waits_collection = {
	.types = types,
	.needs_switches = true,
	.open = open_waits,
	.begin = begin,
	.deinit = deinit,
	.observer = &observer,
	.library = &waits_library,
};
