// The service of the timers' library: turns its records into samples. Its state is the signal
// sampler, the only one with which that library is offered.
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/link/libraries.h"
#include "collect/sampler/polling.h"
#include "target/shm/timer.h"

#include <inttypes.h>

static void *open_service(struct link_context *context, void *analysis, uint32_t *options)
{
	(void)analysis;
	uint32_t stack_kib = (context->sampling->stack_bytes + 1023) >> 10;
	*options = timer_options((uint32_t)(context->sampling->interval_ns / NS_PER_US),
				 MIN(stack_kib ?: UINT32_MAX, (uint32_t)TIMER_MOST_STACK_KIB));
	return context->sampler;
}

static void join(void *sampler, struct link_peer *peer)
{
	(void)sampler;
	peer->process->has_timer = true;
}

static void add_sample(struct polling *p, struct live_thread *thread,
		       const struct timer_sample *sample, struct bytes stack)
{
	struct ledger *ledger = &p->sampler.recorder->ledger;
	polling_count_time(p, thread, (struct thread_clock){sample->cpu_ns});
	// The clock may have been read since, and a pause may have taken some of the sample's time.
	int64_t owed_ns = thread->account.unbooked_ns - (thread->clock.cpu_ns - sample->cpu_ns);
	if (owed_ns <= 0 || ledger->is_paused)
		return;
	struct raw_sample raw = {sample->time_ns, MIN(sample->ran_ns, owed_ns),
				 (uint32_t)sample->cpu,
				 .stack = {sample->registers[TIMER_SP], stack}};
	for (unsigned i = 0; i < TIMER_REGISTERS; i++)
		regs_set(&raw.regs, i, sample->registers[i]);
	// What it does not stand for had no timer yet, or was in samples that were dropped.
	ledger_book_gap(ledger, &thread->account,
			thread->account.last_period_ns ? STACK_LOST_NOT_SAMPLED
						       : STACK_UNTIMED_NOT_SAMPLED,
			owed_ns - raw.period_ns, sample->time_ns);
	polling_record(p, thread, &raw);
}

static bool is_possible(const struct timer_sample *sample)
{
	// The clock of a time namespace is matched only to within a round trip.
	int64_t latest_ns = monotonic_ns() + NS_PER_SECOND;
	return sample->time_ns >= 0 && sample->time_ns <= latest_ns && sample->ran_ns >= 0 &&
	       sample->ran_ns <= sample->cpu_ns && sample->cpu_ns <= latest_ns &&
	       sample->cpu <= UINT16_MAX;
}

static bool take_record(void *sampler, struct link_peer *peer, const struct link_record *record)
{
	// To deliver it, the link has had to define its thread.
	if (record->type == TIMER_THREAD)
		return true;
	struct reader in = reader_of(record->payload.data, record->payload.size);
	const struct timer_sample *sample = (const void *)reader_take(&in, sizeof(*sample));
	if (!sample || !is_possible(sample))
		return false;
	struct bytes stack = {in.next, in.left};
	struct live_process *process = peer->process;
	struct live_thread *thread = tasks_thread(process->tasks, record->tid);
	int64_t base_ns = sample->cpu_ns - sample->ran_ns;
	if (thread && thread->account.id == record->thread) {
		// Its clock still has the time from before its exec.
		if (thread->continues && !thread->clock.cpu_ns)
			thread->clock.cpu_ns = base_ns;
		add_sample(sampler, thread, sample, stack);
		return true;
	}
	// It came and went between two rounds.
	struct live_thread ended = {
		.process = process, .tid = record->tid, .clock.cpu_ns = base_ns};
	ledger_open_thread(&process->account, &ended.account, record->thread, sample->time_ns);
	add_sample(sampler, &ended, sample, stack);
	ledger_close_thread(process->tasks->ledger, &ended.account, sample->time_ns);
	return true;
}

static void note_drops(void *state, uint64_t total)
{
	const struct sampler *sampler = state;
	trace_write_info(sampler->recorder->trace, INFO_LOST_SAMPLES, "%" PRIu64, total);
}

static const struct link_service service = {
	.open = open_service,
	.join = join,
	.record = take_record,
	.dropped = note_drops,
};

static const struct target_library library = {
	TIMER_LIBRARY,
	"target/timer",
	&service,
	.brings_samples = true,
};

#define WITH_COUNTERS "Hotspots, with cycles and instructions where the CPU can count them."

static const struct collect_type types[] = {
	{"hotspots", "hs",
	 "Where CPU time goes, by function, loop, line and instruction, with whole call stacks.",
	 .next_steps = {"hotspots", "top-down", "hotspots -loop-mode loop-only"}},
	{"lightweight-hotspots", "lh", WITH_COUNTERS, "hotspots", .wants_counters = true},
	{"advanced-hotspots", "ah", WITH_COUNTERS, "hotspots", .wants_counters = true},
	{"knc-hotspots", "hs", "The same as hotspots.", "hotspots"},
	{0},
};

const struct analysis_collection cpu_collection = {
	.types = types, .is_always_on = true, .library = &library};
