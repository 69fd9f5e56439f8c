#include "collect/record/ledger.h"

#include "base/macros.h"

#include <assert.h>
#include <math.h>

enum {
	// Each CPU has a timer of its own for a thread, so samples run a little ahead or behind.
	SLACK_INTERVALS = 3,
	// Nor do the timers of CPUs miss more than this many by chance.
	CHANCE_INTERVALS = 16,
	CHANCE_DEVIATIONS = 3,
	TAILED_SAMPLES = 4,
	// A thread that runs only in short bursts can miss this many ticks by chance.
	UNTIMED_INTERVALS = 16,
};

void ledger_deinit(struct ledger *ledger)
{
	reaping_deinit(&ledger->reaping);
}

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
	if (thread->state == THREAD_UNSEEN && ledger->sees_every_thread && !ledger->lacks_switches)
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

void ledger_read_thread(struct ledger *ledger, struct thread_account *thread, int64_t ran_ns)
{
	if (ran_ns < 0 || ledger->is_paused)
		thread->unbooked_ns = 0;
	else
		thread->unbooked_ns += ran_ns;
}

static void count_sample_as_run(struct ledger *ledger, struct thread_account *thread,
				int64_t period_ns, int64_t time_ns)
{
	struct process_account *process = thread->process;
	thread->state = THREAD_UNSEEN;
	thread->ran_ns += period_ns;
	process->used_ns += period_ns;
	bool begins_series =
		!process->fresh_ns || time_ns - thread->sampled_at_ns > period_ns * 3 / 2;
	process->series += begins_series;
	process->fresh_series += begins_series;
	process->fresh_ns += period_ns;
	process->clock_base_ns -= time_ns < process->base_read_ns ? period_ns : 0;
	ledger->ran_ns += period_ns;
}

void ledger_sample(struct ledger *ledger, struct thread_account *thread, int64_t period_ns,
		   int64_t time_ns)
{
	if (ledger->lacks_switches)
		count_sample_as_run(ledger, thread, period_ns, time_ns);
	count_run_until_now(ledger, thread, time_ns);
	thread->ran_at_last_sample_ns = thread->ran_ns;
	thread->last_period_ns = period_ns;
	thread->sampled_at_ns = time_ns;
	thread->unbooked_ns -= period_ns;
	thread->process->booked_ns += period_ns;
	ledger->booked_ns += period_ns;
}

int64_t ledger_ran_ns(struct ledger *ledger, struct thread_account *thread, int64_t time_ns)
{
	count_run(ledger, thread, time_ns);
	return thread->ran_ns;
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
	int64_t tail_ns = ledger->lacks_switches ? CLAMP(rest_ns, 0, ledger->interval_ns)
						 : thread->ran_ns - thread->ran_at_last_sample_ns;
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

void ledger_read_ahead(const struct ledger *ledger, struct process_account *process)
{
	process->least_clock_ns = ledger->clocks.process_cpu_ns(process->pid);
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

// No clock says how long it ran after its last sample. One that ends within a period is taken to
// have run on. Otherwise half a period is right on average, once it has had a few.
static void book_likely_tail(struct ledger *ledger, struct thread_account *thread, int64_t time_ns)
{
	int64_t period_ns = thread->last_period_ns, tail_ns = time_ns - thread->sampled_at_ns;
	if (tail_ns >= period_ns)
		tail_ns = thread->ran_ns >= TAILED_SAMPLES * period_ns ? period_ns / 2 : 0;
	if (ledger->has_cpu_timers || tail_ns <= 0)
		return;
	thread->process->used_ns += tail_ns;
	book(ledger, thread->process, thread, STACK_ROOT, tail_ns, time_ns);
}

void ledger_close_thread(struct ledger *ledger, struct thread_account *thread, int64_t time_ns)
{
	count_run(ledger, thread, time_ns);
	struct process_account *process = thread->process;
	if (!ledger->is_paused && !ledger->lacks_switches)
		book_rest(ledger, thread, time_ns);
	else if (!ledger->is_paused)
		book_likely_tail(ledger, thread, time_ns);
	process->has_lost_threads |= ledger->lacks_switches && process->threads.count > 1;
	sample_queue_end_thread(ledger->queue, thread->id);
	assert(process->threads.items[thread->index] == thread);
	process->threads.items[thread->index] = vec_last(&process->threads);
	process->threads.items[thread->index]->index = thread->index;
	process->threads.count--;
}

// A CPU's timer can miss a thread by chance only between two series of samples, and each such break
// adds a variance of at most one sample.
static int64_t chance_ns(const struct ledger *ledger, uint64_t series)
{
	return (int64_t)((SLACK_INTERVALS + CHANCE_DEVIATIONS * sqrt((double)series)) *
			 (double)ledger->interval_ns);
}

// A clock also has time that no timer can meet: all at once where a hypervisor holds the CPU up,
// and bit by bit where an idle CPU wakes for the thread. That is no sampled function's.
static bool lacks_more_than_chance(const struct ledger *ledger,
				   const struct process_account *process)
{
	int64_t missing_ns = MIN(unbooked_ns(process), process->fresh_ns);
	return ledger->is_losing || missing_ns > chance_ns(ledger, process->fresh_series) ||
	       (missing_ns > 0 &&
		process->net_scaled_ns + missing_ns > chance_ns(ledger, process->series));
}

static void forget_fresh_samples(struct process_account *process)
{
	process->fresh_ns = 0;
	process->fresh_series = 0;
}

// Scales the samples since the last settling to meet the clock, by no more than a factor of 2.
static void scale_fresh_samples(struct ledger *ledger, struct process_account *process,
				int64_t now_ns)
{
	int64_t amount_ns = CLAMP(unbooked_ns(process), -process->fresh_ns / 2,
				  lacks_more_than_chance(ledger, process) ? 0 : process->fresh_ns);
	if (!amount_ns)
		return;
	sample_queue_scale(ledger->queue,
			   (struct scaling){process->pid, process->settled_ns, now_ns,
					    1 + (double)amount_ns / (double)process->fresh_ns});
	forget_fresh_samples(process);
	// What a hypervisor took once does not excuse what is missing later.
	process->net_scaled_ns =
		MAX(process->net_scaled_ns + amount_ns, -chance_ns(ledger, process->series));
	ledger->scaled_ns += llabs(amount_ns);
	process->booked_ns += amount_ns;
	ledger->booked_ns += amount_ns;
	ledger->corrections_ns -= amount_ns;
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
	// A sampler that polls may not know of all threads.
	int64_t cpus =
		MIN(ledger->sees_every_thread || !process->threads.count ? process->threads.count
									 : SIZE_MAX,
		    ledger->cpu_count);
	int64_t least_ns = clock_ns - (ledger->clocks.now_ns() - now_ns) * cpus;
	if (process->least_clock_ns > 0)
		least_ns =
			CLAMP(process->least_clock_ns - process->clock_base_ns, least_ns, clock_ns);
	int64_t most_ns = clock_ns + MIN(running_threads, cpus) * ledger->clock_lag_ns;
	int64_t used_ns = CLAMP(process->used_ns, least_ns, most_ns);
	// A clock that is far off may be that of a later process.
	if (llabs(used_ns - process->used_ns) > ledger->interval_ns &&
	    (process->has_escaped ||
	     ledger->clocks.is_reused(process->pid, process->known_since_ns)))
		return false;
	ledger->corrections_ns += used_ns - process->used_ns;
	process->used_ns = used_ns;
	if (ledger->has_cpu_timers &&
	    llabs(unbooked_ns(process)) > SLACK_INTERVALS * ledger->interval_ns)
		scale_fresh_samples(ledger, process, now_ns);
	take_back_overdraft(ledger, process);
	process->corrected_ns = now_ns;
	return true;
}

// Why the process's clock has time that none of its threads is known to have used.
static enum reserved_stack reason_for_rest(const struct ledger *ledger,
					   const struct process_account *process)
{
	if (process->has_escaped)
		return STACK_UNKNOWN;
	return process->has_lost_threads && !ledger->has_cpu_timers && !ledger->is_losing
		       ? STACK_SHORT_NOT_SAMPLED
		       : reason_for_gap(ledger);
}

static void note_reaped(struct ledger *ledger, const struct process_account *process,
			bool was_clocked, int64_t time_ns)
{
	struct reaped_process reaped = {process->main_thread, time_ns,
					process->clock_base_ns + process->booked_ns};
	int64_t unclocked_ns =
		MAX(time_ns - MAX(process->corrected_ns, process->known_since_ns), 0);
	if (process->is_orphan) {
		// Its own account leaves the sum with it.
		reaped.known_ns = -process->children_ns;
	} else if (!was_clocked) {
		reaped.most_ns = unclocked_ns + ledger->interval_ns;
		// One that has few samples has mostly waited.
		reaped.claim_ns = MIN(unclocked_ns, process->booked_ns + ledger->interval_ns);
	}
	vec_push(&ledger->reaping.ended, reaped);
}

void ledger_close_process(struct ledger *ledger, struct process_account *process, int64_t time_ns)
{
	assert(!process->threads.count);
	vec_deinit(&process->threads);
	if (ledger->is_paused)
		return;
	bool was_clocked = correct_by_clock(ledger, process, time_ns, 0);
	// A short process has a sample too many as often as one too few. To book only what is
	// missing would inflate their sum.
	if (ledger->has_cpu_timers && !ledger->is_losing &&
	    (!was_clocked || process->used_ns < CHANCE_INTERVALS * ledger->interval_ns)) {
		ledger->unclocked_processes++;
		return;
	}
	if (ledger->has_cpu_timers)
		scale_fresh_samples(ledger, process, time_ns);
	book(ledger, process, NULL, reason_for_rest(ledger, process), unbooked_ns(process),
	     time_ns);
	if (ledger->books_reaped)
		note_reaped(ledger, process, was_clocked, time_ns);
}

void ledger_book_reaped(struct ledger *ledger, struct children_reading reading, int64_t now_ns)
{
	size_t done = reaping_share(&ledger->reaping, reading);
	for (size_t i = 0; i < done; i++) {
		const struct reaped_process *process = &ledger->reaping.ended.items[i];
		struct trace_sample sample = {.thread = process->thread,
					      // Switch records miss only the end of a process.
					      .stack = ledger->lacks_switches
							       ? STACK_SHORT_NOT_SAMPLED
							       : STACK_KERNEL_NOT_SAMPLED,
					      .kind = SAMPLE_NOT_SAMPLED};
		if (process->share_ns)
			queue_time(ledger, sample, 0, process->share_ns, now_ns);
		ledger->corrections_ns += process->share_ns;
	}
	vec_drop_front(&ledger->reaping.ended, done);
}

int64_t ledger_book_leftover(struct ledger *ledger, struct process_account *process,
			     int64_t most_ns, int64_t now_ns)
{
	int64_t amount_ns = MAX(MIN(unbooked_ns(process), most_ns), 0);
	book(ledger, process, NULL,
	     ledger->is_losing ? STACK_LOST_NOT_SAMPLED : STACK_SHORT_NOT_SAMPLED, amount_ns,
	     now_ns);
	return amount_ns;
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
	book(ledger, process, NULL, reason_for_rest(ledger, process), spare_ns - owed_ns, now_ns);
	process->has_lost_threads = false;
}

static void settle_by_cpu_timers(struct ledger *ledger, struct process_account *process,
				 int64_t now_ns, enum settling settling)
{
	if (settling == SETTLE_FINAL)
		scale_fresh_samples(ledger, process, now_ns);
	if (lacks_more_than_chance(ledger, process) ||
	    unbooked_ns(process) > CHANCE_INTERVALS * ledger->interval_ns)
		book_gaps(ledger, process, now_ns);
	vec_for_each(thread, &process->threads)
		(*thread)->unbooked_ns = process->has_fresh_threads ? 0 : (*thread)->unbooked_ns;
}

static void book_unsampled(struct ledger *ledger, struct process_account *process, int64_t now_ns,
			   enum settling settling)
{
	// Time that was lost cannot wait to learn its thread, or it would pass for the kernel's.
	bool knows_threads = !ledger->lacks_switches || process->has_fresh_threads ||
			     process->threads.count == 1 || ledger->is_losing;
	// A sampler that polls gives a thread's next sample all the time since its last.
	if (ledger->sees_every_thread && knows_threads)
		book_gaps(ledger, process, now_ns);
	if (settling == SETTLE_ROUTINE)
		return;
	vec_for_each(thread, &process->threads)
		book_rest(ledger, *thread, now_ns);
	book(ledger, process, NULL, reason_for_rest(ledger, process), unbooked_ns(process), now_ns);
}

// Reading the clock of each idle process would cost more than sampling the busy ones. Without
// switch records, one that has no samples may still have run.
static bool is_at_rest(const struct ledger *ledger, const struct process_account *process,
		       int64_t now_ns)
{
	return process->used_ns == process->used_at_last_settling_ns && !ledger->is_losing &&
	       (!ledger->lacks_switches || now_ns - process->corrected_ns < ledger->idle_rest_ns);
}

bool ledger_settle(struct ledger *ledger, struct process_account *process, int64_t now_ns,
		   enum settling settling)
{
	int64_t running_threads = 0;
	vec_for_each(thread, &process->threads) {
		count_run(ledger, *thread, now_ns);
		running_threads += (*thread)->state != THREAD_WAITING;
		if (ledger->lacks_switches)
			(*thread)->state = THREAD_WAITING;
	}
	if (ledger->is_paused ||
	    (settling == SETTLE_ROUTINE && is_at_rest(ledger, process, now_ns)))
		return true;
	bool is_alive = correct_by_clock(ledger, process, now_ns, running_threads);
	process->used_at_last_settling_ns = process->used_ns;
	if (ledger->has_cpu_timers)
		settle_by_cpu_timers(ledger, process, now_ns, settling);
	else
		book_unsampled(ledger, process, now_ns, settling);
	process->settled_ns = now_ns;
	forget_fresh_samples(process);
	process->has_fresh_threads = false;
	return is_alive;
}

void ledger_settle_total(struct ledger *ledger, int64_t total_ns, uint32_t thread, int64_t now_ns)
{
	struct trace_sample sample = {.thread = thread, .kind = SAMPLE_NOT_SAMPLED};
	sample.stack = ledger->lost_a_process ? STACK_UNKNOWN : reason_for_gap(ledger);
	if (ledger->unclocked_processes && !ledger->is_losing)
		sample.stack = STACK_SHORT_NOT_SAMPLED;
	int64_t excess_ns = ledger->booked_ns - total_ns;
	// Beyond chance, it is the total that lacks something, such as children that nobody reaps.
	double chance = SLACK_INTERVALS * sqrt((double)ledger->unclocked_processes);
	if (excess_ns < 0)
		queue_time(ledger, sample, 0, -excess_ns, now_ns);
	else if (total_ns && (double)excess_ns < chance * (double)ledger->interval_ns)
		ledger->booked_ns -= sample_queue_reduce(ledger->queue, 0, excess_ns, now_ns);
}
