#include "collect/sampler/polling.h"

#include "base/info_keys.h"
#include "base/macros.h"

#include <inttypes.h>

#define PAUSED_PERIOD_NS (500 * NS_PER_MS)
// With many threads, a round of looking at them is followed by a rest this many times as long.
enum { REST_FACTOR = 4 };

void polling_init(struct polling *p, int64_t interval_ns)
{
	p->watch = (struct proc_watch){p->sampler.plan, &p->sampler.recorder->tasks};
	p->last_round_ns = monotonic_ns();
	p->sampler.is_polled = true;
	trace_write_info(p->sampler.recorder->trace, INFO_ESTIMATED_CONCURRENCY, "%s",
			 "from looks at each thread; the perf sampler can measure it");
	p->sampler.recorder->ledger.interval_ns = interval_ns;
}

struct thread_clock thread_clock_read(const struct live_thread *thread)
{
	pid_t pid = thread->process->account.pid;
	struct thread_clock clock;
	if (procfs_thread_clock(pid, thread->tid, &clock))
		return clock;
	struct task_status status = {0};
	procfs_status(pid, thread->tid, &status);
	return (struct thread_clock){status.cpu_ns};
}

void polling_count_time(struct polling *p, struct live_thread *thread, struct thread_clock clock)
{
	struct recorder *recorder = p->sampler.recorder;
	struct thread_clock *last = &thread->clock;
	// An exec gives the thread a new account, but not a new clock.
	if (last->cpu_ns || !thread->continues) {
		ledger_add_run(&recorder->ledger, &thread->account, clock.cpu_ns - last->cpu_ns);
		if (clock.delay_ns > last->delay_ns)
			NOTIFY(&recorder->tasks, delayed, thread, clock.delay_ns - last->delay_ns,
			       monotonic_ns());
	}
	last->cpu_ns = MAX(last->cpu_ns, clock.cpu_ns);
	last->delay_ns = MAX(last->delay_ns, clock.delay_ns);
}

// Time is misplaced by up to this much wherever one function gives way to another.
static void note_weight(struct polling *p, int64_t weight_ns)
{
	if (weight_ns <= p->heaviest_ns)
		return;
	p->heaviest_ns = weight_ns;
	trace_write_info(p->sampler.recorder->trace, INFO_HEAVIEST_SAMPLE_NS, "%" PRId64,
			 weight_ns);
}

void polling_record(struct polling *p, struct live_thread *thread, const struct raw_sample *sample)
{
	struct recorder *recorder = p->sampler.recorder;
	struct live_process *process = thread->process;
	// After an exec, the mappings in /proc are the next program's.
	bool may_look = !process->is_ending;
	if (may_look &&
	    !address_space_find(&process->space, sample->regs.values[recorder->walker.arch->pc]))
		tasks_reread_mappings(process);
	enum walk_end end = recorder_walk(recorder, process, sample);
	if (may_look && proc_watch_finds_new_code(process, end))
		end = recorder_walk(recorder, process, sample);
	recorder_add_walked(recorder, thread, sample, end);
	note_weight(p, sample->period_ns);
}

// A thread that is blocked at two looks may have run between them.
static void check_stayed_blocked(struct polling *p, struct live_thread *thread,
				 struct thread_clock clock, int64_t now_ns)
{
	if (clock.turns == thread->clock.turns)
		return;
	thread->clock.turns = clock.turns;
	polling_count_time(p, thread, clock);
	recorder_switch(p->sampler.recorder, thread, RUN_RUNNING, now_ns);
}

static void visit_thread(struct polling *p, struct live_thread *thread)
{
	struct task_status status;
	bool needs_switches = p->sampler.plan->needs_switches;
	// In this order, the time lies within any wait that lasts to the next look, however long
	// the collector is held up between the steps. An earlier one could lie in the call before.
	struct thread_clock clock =
		needs_switches ? thread_clock_read(thread) : (struct thread_clock){0};
	bool is_alive = proc_watch_look(thread, &status);
	int64_t now_ns = monotonic_ns();
	if (!is_alive) {
		// Until it is reaped, a thread that has ended shows its last time.
		if (status.is_exiting)
			polling_count_time(p, thread, thread_clock_read(thread));
		proc_watch_remove(&p->watch, thread, now_ns);
		return;
	}
	thread = proc_watch_update(&p->watch, thread, &status, now_ns);
	thread->account.state = status.state == 'R' ? THREAD_UNSEEN : THREAD_WAITING;
	bool is_held = p->is_held && p->is_held(p, thread->tid);
	bool is_ready = status.state == 'R' || is_held;
	if (!is_ready && needs_switches)
		check_stayed_blocked(p, thread, clock, now_ns);
	recorder_switch(p->sampler.recorder, thread, is_ready ? RUN_RUNNING : RUN_BLOCKED, now_ns);
	if (status.state != 'R' || !p->is_sampling || is_held)
		return;
	proc_watch_mappings(thread->process);
	p->visit_running(p, thread, &status);
}

static void run_round(struct polling *p)
{
	struct tasks *tasks = &p->sampler.recorder->tasks;
	p->last_round_ns = monotonic_ns();
	proc_watch_scan(&p->watch);
	int64_t start_ns = own_cpu_ns();
	// Exits and execs shorten the list as it is walked.
	for (size_t i = tasks->threads.count; (i = MIN(i, tasks->threads.count));)
		visit_thread(p, tasks->threads.items[--i]);
	int64_t rest_ns = (own_cpu_ns() - start_ns) * REST_FACTOR;
	int64_t jitter_ns = (int64_t)(hash_u64(++p->rounds) % (uint64_t)p->period_ns) / 2;
	p->next_round_ns = monotonic_ns() + MAX(rest_ns, p->period_ns * 3 / 4 + jitter_ns);
}

// What is new can wait for the resume, unless it may be orphaned by then and leave no trail.
static void run_paused_round(struct polling *p)
{
	if (!p->sampler.plan->is_launch)
		proc_watch_scan_children(&p->watch);
	proc_watch_prune(&p->watch);
	proc_watch_prune_threads(&p->watch);
	p->next_round_ns = monotonic_ns() + PAUSED_PERIOD_NS;
}

// The process's clock has what its threads used since they were last caught running, so their own
// must be read first or that time counts twice. Threads that have long been idle are not worth it.
static void count_recent_time(struct polling *p, int64_t now_ns)
{
	vec_for_each(thread, &p->sampler.recorder->tasks.threads) {
		if ((*thread)->run_state == RUN_RUNNING ||
		    now_ns - (*thread)->switched_ns < NS_PER_SECOND)
			polling_count_time(p, *thread, thread_clock_read(*thread));
	}
}

void polling_drain(struct sampler *sampler, int64_t now_ns)
{
	struct polling *p = (struct polling *)sampler;
	// By the first drain, a launched child has become its program.
	if (!p->has_begun && sampler->plan->is_launch)
		proc_watch_add(&p->watch, sampler->plan->roots.items[0], true);
	p->has_begun = true;
	sampler->recorder->schedule.reported_ns = now_ns;
	if (now_ns >= p->next_round_ns)
		(p->is_sampling ? run_round : run_paused_round)(p);
	if (!sampler->recorder->ledger.is_paused && !sampler->plan->needs_switches &&
	    recorder_is_due_to_settle(sampler->recorder, now_ns))
		count_recent_time(p, now_ns);
}

// Brings every thread's time up to date: before a pause it is booked, and after one passed over.
void polling_set_sampling(struct sampler *sampler, bool on)
{
	struct polling *p = (struct polling *)sampler;
	if (on && p->has_begun) {
		proc_watch_catch_up(&p->watch, p->last_round_ns);
		run_round(p);
	}
	vec_for_each(thread, &sampler->recorder->tasks.threads)
		polling_count_time(p, *thread, thread_clock_read(*thread));
	p->is_sampling = on;
	p->next_round_ns = 0;
}

int64_t polling_prepare_wait(struct sampler *sampler, struct poll_set *set)
{
	(void)set;
	return ((struct polling *)sampler)->next_round_ns - monotonic_ns();
}

void polling_meet(struct sampler *sampler, pid_t pid)
{
	proc_watch_meet(&((struct polling *)sampler)->watch, pid);
}
