// The sampler for a launched program where perf_event is forbidden. A preloaded library gives each
// thread a timer on its CPU clock, and sends registers and a copy of the stack at each signal. The
// kernel checks such timers only at its tick, so a sample weighs the CPU time since the last.
#include "collect/sampler/signal_sampler.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/perf/perf_access.h"
#include "collect/sampler/polling.h"

#include <inttypes.h>

// A forked child joins only at its first signal.
#define LONGEST_START_NS (50 * NS_PER_MS)
#define LEAST_NOTED_UNTIMED_NS (100 * NS_PER_MS)
enum { LEAST_NOTED_UNTIMED_FRACTION = 20 };

uint32_t signal_sampler_options(const struct sampler *sampler)
{
	uint32_t stack_kib = (sampler->plan->stack_bytes + 1023) >> 10;
	return timer_options((uint32_t)(sampler->plan->interval_ns / NS_PER_US),
			     MIN(stack_kib ?: UINT32_MAX, (uint32_t)TIMER_MOST_STACK_KIB));
}

static void record(struct polling *p, struct live_thread *thread, const struct timer_sample *sample,
		   struct bytes stack)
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
	ledger_book_gap(ledger, &thread->account,
			thread->account.last_period_ns ? STACK_LOST_NOT_SAMPLED
						       : STACK_UNTIMED_NOT_SAMPLED,
			owed_ns - raw.period_ns, sample->time_ns);
	polling_record(p, thread, &raw);
}

bool signal_sampler_take(struct sampler *sampler, struct live_process *process, uint32_t thread_id,
			 pid_t tid, const struct timer_sample *sample, struct bytes stack)
{
	struct polling *p = (struct polling *)sampler;
	struct recorder *recorder = sampler->recorder;
	// The clock of a time namespace is matched only to within a round trip.
	int64_t latest_ns = monotonic_ns() + NS_PER_SECOND;
	if (sample->time_ns < 0 || sample->time_ns > latest_ns || sample->ran_ns < 0 ||
	    sample->ran_ns > sample->cpu_ns || sample->cpu_ns > latest_ns ||
	    sample->cpu > UINT16_MAX)
		return false;
	struct live_thread *thread = tasks_thread(&recorder->tasks, tid);
	int64_t base_ns = sample->cpu_ns - sample->ran_ns;
	if (thread && thread->account.id == thread_id) {
		if (thread->continues && !thread->clock.cpu_ns)
			thread->clock.cpu_ns = base_ns;
		record(p, thread, sample, stack);
		return true;
	}
	// It came and went between two rounds.
	struct live_thread ended = {.process = process, .tid = tid, .clock.cpu_ns = base_ns};
	ledger_open_thread(&process->account, &ended.account, thread_id, sample->time_ns);
	record(p, &ended, sample, stack);
	ledger_close_thread(&recorder->ledger, &ended.account, sample->time_ns);
	return true;
}

void signal_sampler_note_drops(struct sampler *sampler, uint64_t total)
{
	trace_write_info(sampler->recorder->trace, INFO_LOST_SAMPLES, "%" PRIu64, total);
}

static void visit_running(struct polling *p, struct live_thread *thread,
			  const struct task_status *status)
{
	struct thread_account *account = &thread->account;
	bool has_timer = thread->process->has_timer;
	// Samples bring its CPU time, but not its time on the run queue.
	if (!has_timer || p->sampler.plan->needs_switches)
		polling_count_time(p, thread, thread_clock_read(thread));
	if (has_timer || account->unbooked_ns < LONGEST_START_NS)
		return;
	// It is booked as it passes, so that time filters find it.
	account->cpu = status->cpu;
	ledger_book_gap(&p->sampler.recorder->ledger, account, STACK_UNTIMED_NOT_SAMPLED,
			account->unbooked_ns, monotonic_ns());
}

static void close_sampler(struct sampler *sampler)
{
	const struct ledger *ledger = &sampler->recorder->ledger;
	if (ledger->untimed_ns >=
	    MAX(LEAST_NOTED_UNTIMED_NS, ledger->booked_ns / LEAST_NOTED_UNTIMED_FRACTION))
		tell(sampler->plan->listener, MESSAGE_WARNING,
		     "%.3f s of CPU time has no stacks, since the signal sampler had no timer "
		     "there, as in a static program, one that lacks Kelvin's LD_PRELOAD, or one "
		     "under Valgrind or a seccomp filter; '-group-by process' shows where, and "
		     "'-knob sampler=ptrace' samples it",
		     (double)ledger->untimed_ns / NS_PER_SECOND);
	polling_deinit((struct polling *)sampler);
	free(sampler);
}

static void describe(struct trace_writer *trace)
{
	scoped_error struct error *no_perf = perf_check_sampling();
	trace_write_info(trace, INFO_COLLECTOR_TYPE, COLLECTOR_TYPE_SIGNAL);
	trace_write_info(
		trace, INFO_COLLECTOR_LIMITS,
		"This sampler fires only at the kernel's tick, so it misjudges code that keeps "
		"time with that. It sees no kernel stacks (that time goes to the calling "
		"function), samples few threads that last only a few milliseconds, and does not "
		"count forked processes that are as brief. For the perf_event sampler: %s.",
		no_perf ? no_perf->hint : "leave out -knob sampler=signal");
}

struct error *signal_sampler_open(const struct sampling_plan *plan, struct recorder *recorder,
				  struct sampler **sampler)
{
	static const struct sampler_methods methods = {polling_set_sampling, polling_prepare_wait,
						       polling_drain, close_sampler, polling_meet};
	int64_t interval_ns = MAX(plan->interval_ns, kernel_tick_ns());
	struct polling *p = xcalloc(1, sizeof(*p));
	*p = (struct polling){{&methods, plan, recorder},
			      visit_running,
			      .period_ns = plan->needs_switches ? plan->interval_ns : interval_ns};
	polling_init(p);
	recorder->ledger.interval_ns = interval_ns;
	recorder->ledger.needs_timers = true;
	proc_watch_begin(&p->watch);
	describe(recorder->trace);
	*sampler = &p->sampler;
	return NULL;
}
