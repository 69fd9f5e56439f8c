#include "collect/record/census.h"

#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/record/occupancy.h"

#define LONGEST_REST_NS (5 * NS_PER_SECOND)
// For each process: the clock of an idle one is read no more often than this allows.
#define IDLE_REST_NS (2 * NS_PER_MS)
// A reading of all threads is followed by this many times its cost, in wall or in CPU time.
enum { REST_FACTOR = 1000 };

// Returns its time on run queues since the last reading.
static int64_t read_thread(struct ledger *ledger, struct live_thread *thread)
{
	struct thread_clock clock, last = thread->clock;
	if (thread->is_dying ||
	    !procfs_thread_clock(thread->process->account.pid, thread->tid, &clock))
		return 0;
	bool had_base = thread->has_clock_base;
	thread->clock = clock;
	thread->has_clock_base = true;
	ledger_read_thread(ledger, &thread->account, had_base ? clock.cpu_ns - last.cpu_ns : -1);
	return had_base ? MAX(clock.delay_ns - last.delay_ns, 0) : 0;
}

struct roll_call {
	struct ledger *ledger;
	VEC(struct live_thread *) threads;
	int64_t delay_ns;
};

static void read_thread_at(void *context, size_t index)
{
	struct roll_call *call = context;
	call->delay_ns += read_thread(call->ledger, call->threads.items[index]);
}

static void read_threads(struct census *c, struct tasks *tasks, int64_t now_ns, bool all)
{
	struct roll_call call = {tasks->ledger};
	vec_for_each(process, &tasks->processes) {
		struct process_account *account = &(*process)->account;
		if (!all && account->used_ns == account->used_at_census_ns)
			continue;
		account->used_at_census_ns = account->used_ns;
		account->has_fresh_threads = true;
		vec_for_each(thread, &account->threads)
			vec_push(&call.threads, (struct live_thread *)*thread);
	}
	c->cost_ns = errand_for_each(&tasks->errands, call.threads.count, read_thread_at, &call);
	vec_deinit(&call.threads);
	c->ready_threads = (double)call.delay_ns / (double)MAX(now_ns - c->taken_ns, 1);
	c->taken_ns = now_ns;
	c->booked_at_taking_ns = tasks->ledger->booked_ns;
}

void census_resume(struct census *c, struct tasks *tasks, int64_t now_ns)
{
	struct ledger *ledger = tasks->ledger;
	*c = (struct census){.corrections_at_estimate_ns = ledger->corrections_ns};
	vec_for_each(thread, &tasks->threads)
		(*thread)->has_clock_base = false;
	read_threads(c, tasks, now_ns, true);
}

void census_begin(struct census *c, struct tasks *tasks, int64_t now_ns)
{
	vec_for_each(thread, &tasks->threads) {
		ledger_switch(tasks->ledger, &(*thread)->account, false, now_ns);
		tasks_set_run_state(*thread, RUN_BLOCKED, now_ns);
	}
	tasks->ledger->lacks_switches = true;
	schedule_begin_estimates(tasks->schedule, now_ns);
	trace_write_info(tasks->trace, INFO_ESTIMATED_CONCURRENCY, "%s",
			 "from samples and the threads' time on run queues; -knob "
			 "record-switches=true measures it");
	if (!tasks->ledger->is_paused)
		census_resume(c, tasks, now_ns);
}

void census_take(struct census *c, struct tasks *tasks, int64_t now_ns, enum settling settling)
{
	struct ledger *ledger = tasks->ledger;
	ledger->idle_rest_ns = (int64_t)tasks->processes.count * IDLE_REST_NS;
	size_t threads = tasks->threads.count;
	if (threads > 2 * c->threads_at_upheaval || 2 * threads < c->threads_at_upheaval) {
		c->upheaval_ns = now_ns;
		c->threads_at_upheaval = threads;
	}
	// What was read before an upheaval says little, so the rests after one grow by doubling.
	int64_t longest_ns = MIN(c->taken_ns - c->upheaval_ns, LONGEST_REST_NS);
	int64_t rested_ns = MAX(now_ns - c->taken_ns, ledger->booked_ns - c->booked_at_taking_ns);
	if (settling == SETTLE_FINAL || rested_ns >= c->cost_ns * REST_FACTOR ||
	    now_ns - c->taken_ns >= longest_ns)
		read_threads(c, tasks, now_ns, false);
}

// Each process is a little ahead of its clock or behind it, by chance. Only the sum is missing.
static void book_leftovers(struct tasks *tasks, int64_t now_ns)
{
	int64_t missing_ns = 0;
	vec_for_each(process, &tasks->processes)
		missing_ns += (*process)->account.used_ns - (*process)->account.booked_ns;
	vec_for_each(process, &tasks->processes)
		missing_ns -= ledger_book_leftover(tasks->ledger, &(*process)->account, missing_ns,
						   now_ns);
}

void census_conclude(struct census *c, struct tasks *tasks, int64_t now_ns, enum settling settling)
{
	struct ledger *ledger = tasks->ledger;
	if (ledger->has_cpu_timers && settling == SETTLE_FINAL)
		book_leftovers(tasks, now_ns);

	double window_ns = (double)(now_ns - tasks->schedule->counted_until_ns);
	occupancy_estimate(
		tasks->schedule, ledger->queue,
		(struct occupancy_window){now_ns, ledger->interval_ns,
					  ledger->corrections_ns - c->corrections_at_estimate_ns +
						  (int64_t)(c->ready_threads * window_ns),
					  MAX(tasks->most_threads, 1U)});
	c->corrections_at_estimate_ns = ledger->corrections_ns;
	tasks->most_threads = (uint32_t)tasks->threads.count;
}
