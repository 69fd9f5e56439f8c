// The sampler for a launched program where perf_event is forbidden. A preloaded library gives each
// thread a timer on its CPU clock, and sends registers and a copy of the stack at each signal. The
// kernel checks such timers only at its tick, so a sample weighs the CPU time since the last.
//
// The samples come through the link, to analysis/cpu. This is the part that needs no library.
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/perf/perf_access.h"
#include "collect/sampler/polling.h"

// A forked child joins only at its first signal.
#define LONGEST_START_NS (50 * NS_PER_MS)
#define LEAST_NOTED_UNTIMED_NS (100 * NS_PER_MS)
enum { LEAST_NOTED_UNTIMED_FRACTION = 20 };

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
	proc_watch_deinit(&((struct polling *)sampler)->watch);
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
	polling_init(p, interval_ns);
	recorder->ledger.needs_timers = true;
	proc_watch_begin(&p->watch);
	describe(recorder->trace);
	*sampler = &p->sampler;
	return NULL;
}
