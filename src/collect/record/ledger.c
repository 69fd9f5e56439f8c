#include "collect/record/ledger.h"

#include "base/macros.h"

#include <assert.h>

enum {
	// Each CPU has a timer of its own for a thread, so samples run a little ahead or behind.
	SLACK_INTERVALS = 3,
	SHORT_THREAD_INTERVALS = 2,
	// A thread that runs only in short bursts can miss this many ticks by chance.
	UNTIMED_INTERVALS = 16,
};

static int64_t unbooked_ns(const struct process_account *process)
{
	return process->used_ns - process->booked_ns;
}

// Unsampled time happened before `time_ns`, which may be the start of a pause or the next mark.
static void queue_time(struct ledger *ledger, struct trace_sample sample, pid_t pid,
		       int64_t amount_ns, int64_t time_ns)
{
	assert(amount_ns > 0);
	sample.weight_ns = (uint64_t)amount_ns;
	sample.time_ns = (uint64_t)MAX(time_ns - 1, 0);
	sample.concurrency = schedule_recent_runnable(ledger->schedule);
	ledger->booked_ns += amount_ns;
	sample_queue_push(ledger->queue, (struct queued_sample){sample, pid});
}

// With STACK_ROOT for `why`, the time is a remainder.
static void book(struct ledger *ledger, struct process_account *process,
		 const struct thread_account *thread, enum reserved_stack why, int64_t amount_ns,
		 int64_t time_ns)
{
	if (amount_ns <= 0)
		return;
	process->booked_ns += amount_ns;
	ledger->untimed_ns += why == STACK_UNTIMED_NOT_SAMPLED ? amount_ns : 0;
	struct trace_sample sample = {
		.thread = thread ? thread->id : process->main_thread,
		.cpu = thread ? thread->cpu : 0,
		.stack = why,
		.kind = why == STACK_ROOT ? SAMPLE_REMAINDER : SAMPLE_NOT_SAMPLED,
	};
	queue_time(ledger, sample, process->pid, amount_ns, time_ns);
}

// Why timers that expired gave no sample, or time passed with no timer running.
static enum reserved_stack reason_for_gap(const struct ledger *ledger)
{
	if (ledger->is_losing)
		return STACK_LOST_NOT_SAMPLED;
	return ledger->sees_every_thread ? STACK_KERNEL_NOT_SAMPLED : STACK_SHORT_NOT_SAMPLED;
}

void ledger_add_run(struct ledger *ledger, struct thread_account *thread, int64_t ran_ns)
{
	if (ledger->is_paused || ran_ns <= 0)
		return;
	thread->ran_ns += ran_ns;
	thread->unbooked_ns += ran_ns;
	thread->process->used_ns += ran_ns;
	ledger->ran_ns += ran_ns;
}

static void count_run(struct ledger *ledger, struct thread_account *thread, int64_t time_ns)
{
	if (thread->state == THREAD_RUNNING && !ledger->is_paused) {
		struct process_account *process = thread->process;
		int64_t from_ns = MAX(thread->counted_until_ns, ledger->active_since_ns);
		ledger_add_run(ledger, thread, time_ns - from_ns);
		// A process that is first seen in a record has run on by the time its base is read.
		process->clock_base_ns -= MAX(MIN(time_ns, process->base_read_ns) - from_ns, 0);
	}
	thread->counted_until_ns = MAX(thread->counted_until_ns, time_ns);
}

// A thread that was running when the collection began has no record of being switched in.
static void count_run_until_now(struct ledger *ledger, struct thread_account *thread,
				int64_t time_ns)
{
	if (thread->state == THREAD_UNSEEN && ledger->sees_every_thread)
		thread->state = THREAD_RUNNING;
	count_run(ledger, thread, time_ns);
}

void ledger_switch(struct ledger *ledger, struct thread_account *thread, bool in, int64_t time_ns)
{
	if (!in)
		count_run_until_now(ledger, thread, time_ns);
	thread->state = in ? THREAD_RUNNING : THREAD_WAITING;
	thread->counted_until_ns = time_ns;
}

void ledger_sample(struct ledger *ledger, struct thread_account *thread, int64_t period_ns,
		   int64_t time_ns)
{
	count_run_until_now(ledger, thread, time_ns);
	thread->ran_at_last_sample_ns = thread->ran_ns;
	thread->last_period_ns = period_ns;
	thread->unbooked_ns -= period_ns;
	thread->process->booked_ns += period_ns;
	ledger->booked_ns += period_ns;
}

int64_t ledger_unbooked_ns(struct ledger *ledger, struct thread_account *thread, int64_t time_ns)
{
	count_run(ledger, thread, time_ns);
	return thread->unbooked_ns;
}

void ledger_book_gap(struct ledger *ledger, struct thread_account *thread, enum reserved_stack why,
		     int64_t amount_ns, int64_t time_ns)
{
	thread->unbooked_ns -= amount_ns;
	book(ledger, thread->process, thread, why, amount_ns, time_ns);
}

// Books all that a thread has left, as far as its process has time to account for.
static void book_rest(struct ledger *ledger, struct thread_account *thread, int64_t time_ns)
{
	struct process_account *process = thread->process;
	int64_t rest_ns = MIN(thread->unbooked_ns, unbooked_ns(process));
	int64_t tail_ns = thread->ran_ns - thread->ran_at_last_sample_ns;
	thread->unbooked_ns = 0;
	// The part of an interval after its last sample goes to that sample's stack.
	if (tail_ns < thread->last_period_ns) {
		book(ledger, process, thread, STACK_ROOT, MIN(tail_ns, rest_ns), time_ns);
		rest_ns -= tail_ns;
	}
	// Where the kernel is sampled too, the rest was on the timers of CPUs that the thread left.
	bool is_gap =
		ledger->is_losing || (!ledger->sees_kernel && thread->ran_ns > ledger->interval_ns);
	enum reserved_stack why = is_gap ? reason_for_gap(ledger) : STACK_SHORT_NOT_SAMPLED;
	if (ledger->needs_timers && rest_ns > UNTIMED_INTERVALS * ledger->interval_ns)
		why = STACK_UNTIMED_NOT_SAMPLED;
	book(ledger, process, thread, why, rest_ns, time_ns);
}

void ledger_open_process(const struct ledger *ledger, struct process_account *process, pid_t pid,
			 bool is_new, int64_t time_ns)
{
	*process = (struct process_account){pid, time_ns};
	if (!is_new)
		ledger_skip_pause(ledger, process);
}

void ledger_skip_pause(const struct ledger *ledger, struct process_account *process)
{
	int64_t clock_ns = ledger->clocks.process_cpu_ns(process->pid);
	if (clock_ns < 0)
		return;
	process->clock_base_ns = clock_ns - process->used_ns;
	process->base_read_ns = ledger->clocks.now_ns();
}

void ledger_open_thread(struct process_account *process, struct thread_account *thread, uint32_t id,
			int64_t time_ns)
{
	*thread = (struct thread_account){process, .id = id, .counted_until_ns = time_ns};
	if (!process->threads.count)
		process->main_thread = id;
	thread->index = vec_push(&process->threads, thread);
}

void ledger_close_thread(struct ledger *ledger, struct thread_account *thread, int64_t time_ns)
{
	count_run(ledger, thread, time_ns);
	if (!ledger->is_paused)
		book_rest(ledger, thread, time_ns);
	sample_queue_end_thread(ledger->queue, thread->id);
	if (thread->ran_ns && thread->ran_ns < SHORT_THREAD_INTERVALS * ledger->interval_ns) {
		ledger->short_threads++;
		ledger->short_threads_ran_ns += thread->ran_ns;
	}
	struct process_account *process = thread->process;
	assert(process->threads.items[thread->index] == thread);
	process->threads.items[thread->index] = vec_last(&process->threads);
	process->threads.items[thread->index]->index = thread->index;
	process->threads.count--;
}

// The timer runs on while a hypervisor has the CPU, so samples can add up to more than was used.
static void take_back_overdraft(struct ledger *ledger, struct process_account *process)
{
	int64_t overdraft_ns = -unbooked_ns(process);
	if (overdraft_ns <= SLACK_INTERVALS * ledger->interval_ns)
		return;
	int64_t taken_ns = sample_queue_reduce(ledger->queue, process->pid, overdraft_ns,
					       process->corrected_ns);
	process->booked_ns -= taken_ns;
	ledger->booked_ns -= taken_ns;
}

// Switch records miss the scheduler's own time and the end of each thread, and count time that a
// hypervisor took. The clock is right, but lags, and is read a moment after `now_ns`.
static bool correct_by_clock(struct ledger *ledger, struct process_account *process, int64_t now_ns,
			     int64_t running_threads)
{
	int64_t clock_ns = ledger->clocks.process_cpu_ns(process->pid);
	if (clock_ns < 0)
		return false;
	clock_ns -= process->clock_base_ns;
	int64_t cpus = process->threads.count ? ledger->cpu_count : 0;
	int64_t least_ns = clock_ns - (ledger->clocks.now_ns() - now_ns) * cpus;
	int64_t most_ns = clock_ns + MIN(running_threads, cpus) * ledger->clock_lag_ns;
	int64_t used_ns = CLAMP(process->used_ns, least_ns, most_ns);
	// A clock that is far off may be that of a later process.
	if (llabs(used_ns - process->used_ns) > ledger->interval_ns &&
	    (process->has_escaped ||
	     ledger->clocks.is_reused(process->pid, process->known_since_ns)))
		return false;
	process->used_ns = used_ns;
	take_back_overdraft(ledger, process);
	process->corrected_ns = now_ns;
	return true;
}

void ledger_close_process(struct ledger *ledger, struct process_account *process, int64_t time_ns)
{
	assert(!process->threads.count);
	if (!ledger->is_paused) {
		correct_by_clock(ledger, process, time_ns, 0);
		book(ledger, process, NULL,
		     process->has_escaped ? STACK_UNKNOWN : reason_for_gap(ledger),
		     unbooked_ns(process), time_ns);
	}
	vec_deinit(&process->threads);
}

// Shares the process's unexplained time among the threads that are owed more than an interval.
static void book_gaps(struct ledger *ledger, struct process_account *process, int64_t now_ns)
{
	int64_t spare_ns = unbooked_ns(process), owed_ns = 0;
	vec_for_each(thread, &process->threads) {
		spare_ns -= CLAMP((*thread)->unbooked_ns, 0, ledger->interval_ns);
		owed_ns += MAX((*thread)->unbooked_ns - ledger->interval_ns, 0);
	}
	if (spare_ns < SLACK_INTERVALS * ledger->interval_ns)
		return;
	double share = owed_ns > spare_ns ? (double)spare_ns / (double)owed_ns : 1;
	vec_for_each(entry, &process->threads) {
		struct thread_account *thread = *entry;
		book(ledger, process, thread, reason_for_gap(ledger),
		     (int64_t)(share * (double)(thread->unbooked_ns - ledger->interval_ns)),
		     now_ns);
		thread->unbooked_ns = CLAMP(thread->unbooked_ns, 0, ledger->interval_ns);
	}
	book(ledger, process, NULL, reason_for_gap(ledger), spare_ns - owed_ns, now_ns);
}

bool ledger_settle(struct ledger *ledger, struct process_account *process, int64_t now_ns,
		   enum settling settling)
{
	int64_t running_threads = 0;
	vec_for_each(thread, &process->threads) {
		count_run(ledger, *thread, now_ns);
		running_threads += (*thread)->state != THREAD_WAITING;
	}
	// Reading the clock of each idle process would cost more than sampling the busy ones.
	bool was_idle = process->used_ns == process->used_at_last_settling_ns;
	if (ledger->is_paused || (was_idle && settling == SETTLE_ROUTINE && !ledger->is_losing))
		return true;
	bool is_alive = correct_by_clock(ledger, process, now_ns, running_threads);
	process->used_at_last_settling_ns = process->used_ns;
	// Without switch records, a thread's next sample takes all the time since its last.
	if (ledger->sees_every_thread)
		book_gaps(ledger, process, now_ns);
	if (settling == SETTLE_FINAL) {
		vec_for_each(thread, &process->threads)
			book_rest(ledger, *thread, now_ns);
		book(ledger, process, NULL, reason_for_gap(ledger), unbooked_ns(process), now_ns);
	}
	return is_alive;
}

void ledger_settle_total(struct ledger *ledger, int64_t total_ns, uint32_t thread, int64_t now_ns)
{
	struct trace_sample sample = {.thread = thread, .kind = SAMPLE_NOT_SAMPLED};
	sample.stack = ledger->lost_a_process ? STACK_UNKNOWN : reason_for_gap(ledger);
	if (total_ns > ledger->booked_ns)
		queue_time(ledger, sample, 0, total_ns - ledger->booked_ns, now_ns);
}
