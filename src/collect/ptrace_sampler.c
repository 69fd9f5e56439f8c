// The sampler for where perf_event is forbidden. It stops only threads that are running, walks
// their live stacks, and weighs each sample by the CPU time that the thread used since its last.
#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/perf_access.h"
#include "collect/proc_watch.h"
#include "collect/ptrace_stop.h"
#include "collect/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define LAST_STOP_WAIT_NS (200 * NS_PER_MS)
// With many threads, a round of looking at them is followed by a rest this many times as long.
enum { REST_FACTOR = 4 };

struct thread_clock {
	int64_t cpu_ns;
	uint64_t turns;	  // how often it was given a CPU
	int64_t delay_ns; // ready, but without one
};

struct pending_stop {
	struct thread_stop stop;
	uint64_t turns;
	uint32_t cpu;
	bool is_own_child;
};

struct ptrace_sampler {
	struct sampler sampler;
	struct proc_watch watch;
	struct live_memory memory;
	VEC(struct pending_stop) pending;
	bool is_sampling, has_begun;
	int64_t next_round_ns, heaviest_ns;
	uint64_t rounds;
};

static struct thread_clock read_clock(const struct live_thread *thread)
{
	pid_t pid = thread->process->account.pid;
	char text[96]; // time running, time waiting for a CPU, turns
	struct task_status status = {0};
	if (!procfs_read(pid, thread->tid, "schedstat", text, sizeof(text))) {
		procfs_status(pid, thread->tid, &status);
		return (struct thread_clock){status.cpu_ns};
	}
	char *next;
	struct thread_clock clock = {strtoll(text, &next, 10)};
	clock.delay_ns = strtoll(next, &next, 10);
	clock.turns = strtoull(next, NULL, 10);
	return clock;
}

static void count_time(struct recorder *recorder, struct live_thread *thread,
		       struct thread_clock clock)
{
	struct thread_schedule *schedule = &thread->account.schedule;
	// An exec gives the thread a new account, but not a new clock.
	if (thread->clock_ns || !thread->continues) {
		ledger_add_run(&recorder->ledger, &thread->account,
			       clock.cpu_ns - thread->clock_ns);
		schedule_add_preemption(&recorder->schedule, schedule,
					clock.delay_ns - schedule->delay_ns, monotonic_ns());
	}
	thread->clock_ns = MAX(thread->clock_ns, clock.cpu_ns);
	schedule->delay_ns = MAX(schedule->delay_ns, clock.delay_ns);
}

// Time is misplaced by up to this much wherever one function gives way to another.
static void note_weight(struct ptrace_sampler *s, int64_t weight_ns)
{
	if (weight_ns <= s->heaviest_ns)
		return;
	s->heaviest_ns = weight_ns;
	trace_write_info(s->sampler.recorder->trace, INFO_HEAVIEST_SAMPLE_NS, "%" PRId64,
			 weight_ns);
}

static void take_sample(struct ptrace_sampler *s, const struct pending_stop *pending,
			int64_t now_ns)
{
	struct recorder *recorder = s->sampler.recorder;
	const struct thread_stop *stop = &pending->stop;
	struct live_thread *thread = tasks_thread(&recorder->tasks, stop->tid);
	if (!thread)
		return;
	struct thread_clock clock = read_clock(thread);
	count_time(recorder, thread, clock);
	// A thread caught entering or leaving a wait did not use its CPU time there.
	bool was_waiting =
		stop->was_blocked || (stop->in_system_call && clock.turns != pending->turns);
	if (was_waiting || thread->account.unbooked_ns <= 0)
		return;
	if (!address_space_find(&thread->process->space,
				stop->regs.values[recorder->walker.arch->pc]))
		tasks_reread_mappings(thread->process);
	struct raw_sample sample = {now_ns,
				    thread->account.unbooked_ns,
				    pending->cpu,
				    .regs = stop->regs,
				    .is_foreign = stop->is_foreign,
				    .stack = live_memory_view(&s->memory, stop->tid)};
	enum walk_end end = recorder_walk(recorder, thread->process, &sample);
	if (proc_watch_finds_new_code(thread->process, end))
		end = recorder_walk(recorder, thread->process, &sample);
	recorder_add_walked(recorder, thread, &sample, end);
	note_weight(s, sample.period_ns);
}

static void serve_stops(struct ptrace_sampler *s, int64_t now_ns)
{
	size_t kept = 0;
	vec_for_each(pending, &s->pending) {
		enum stop_state state = thread_stop_poll(&pending->stop, pending->is_own_child);
		if (state == STOP_REACHED) {
			take_sample(s, pending, now_ns);
			thread_stop_release(&pending->stop);
		} else if (state == STOP_PENDING) {
			s->pending.items[kept++] = *pending;
		}
	}
	s->pending.count = kept;
}

static bool is_pending(const struct ptrace_sampler *s, pid_t tid)
{
	vec_for_each(pending, &s->pending) {
		if (pending->stop.tid == tid)
			return true;
	}
	return false;
}

// A thread that is blocked at two looks may have run between them.
static void check_same_wait(struct recorder *recorder, struct live_thread *thread,
			    struct thread_clock clock, int64_t now_ns)
{
	if (clock.turns == thread->account.schedule.turns)
		return;
	thread->account.schedule.turns = clock.turns;
	count_time(recorder, thread, clock);
	recorder_switch(recorder, thread, RUN_RUNNING, now_ns);
}

static void visit_thread(struct ptrace_sampler *s, struct live_thread *thread)
{
	struct task_status status;
	pid_t pid = thread->process->account.pid;
	bool records_waits = s->sampler.plan->records_waits;
	// In this order, the time lies within any wait that lasts to the next look, however long
	// the collector is held up between the steps. An earlier one could lie in the call before.
	struct thread_clock clock = records_waits ? read_clock(thread) : (struct thread_clock){0};
	bool is_alive = procfs_status(pid, thread->tid, &status) && !status.is_exiting;
	int64_t now_ns = monotonic_ns();
	if (!is_alive) {
		tasks_exit(&s->sampler.recorder->tasks, thread, now_ns);
		return;
	}
	thread = proc_watch_update(&s->watch, thread, &status, now_ns);
	thread->account.state = status.state == 'R' ? THREAD_UNSEEN : THREAD_WAITING;
	bool is_ready = status.state == 'R' || is_pending(s, thread->tid);
	if (!is_ready && records_waits)
		check_same_wait(s->sampler.recorder, thread, clock, now_ns);
	recorder_switch(s->sampler.recorder, thread, is_ready ? RUN_RUNNING : RUN_BLOCKED, now_ns);
	if (status.state != 'R' || !s->is_sampling || is_pending(s, thread->tid))
		return;
	proc_watch_mappings(thread->process);
	struct pending_stop pending = {.turns = read_clock(thread).turns,
				       .cpu = status.cpu,
				       .is_own_child =
					       thread->tid == pid && status.parent == getpid()};
	if (thread_stop_request(&pending.stop, thread->tid) == 0)
		vec_push(&s->pending, pending);
}

static void run_round(struct ptrace_sampler *s)
{
	struct tasks *tasks = &s->sampler.recorder->tasks;
	proc_watch_scan(&s->watch);
	int64_t start_ns = own_cpu_ns();
	// Exits and execs shorten the list as it is walked.
	for (size_t i = tasks->threads.count; (i = MIN(i, tasks->threads.count));)
		visit_thread(s, tasks->threads.items[--i]);
	int64_t rest_ns = (own_cpu_ns() - start_ns) * REST_FACTOR;
	int64_t interval_ns = s->is_sampling ? s->sampler.plan->interval_ns : 50 * NS_PER_MS;
	int64_t jitter_ns = (int64_t)(hash_u64(++s->rounds) % (uint64_t)interval_ns) / 2;
	s->next_round_ns = monotonic_ns() + MAX(rest_ns, interval_ns * 3 / 4 + jitter_ns);
}

// The process's clock has what its threads used since they were last caught running, so their own
// must be read first or that time counts twice. Threads that have long been idle are not worth it.
static void count_recent_time(struct recorder *recorder, int64_t now_ns)
{
	vec_for_each(thread, &recorder->tasks.threads) {
		if (now_ns - (*thread)->account.schedule.since_ns < NS_PER_SECOND)
			count_time(recorder, *thread, read_clock(*thread));
	}
}

static void drain(struct sampler *sampler, int64_t now_ns)
{
	struct ptrace_sampler *s = (struct ptrace_sampler *)sampler;
	// By the first drain, a launched child has become its program.
	if (!s->has_begun && sampler->plan->is_launch)
		proc_watch_add(&s->watch, sampler->plan->roots.items[0], true);
	s->has_begun = true;
	sampler->recorder->schedule.reported_ns = now_ns;
	serve_stops(s, now_ns);
	if (now_ns >= s->next_round_ns)
		run_round(s);
	if (!sampler->plan->records_waits && recorder_is_due_to_settle(sampler->recorder, now_ns))
		count_recent_time(sampler->recorder, now_ns);
}

// Brings every thread's time up to date: before a pause it is booked, and after one passed over.
static void set_sampling(struct sampler *sampler, bool on)
{
	struct ptrace_sampler *s = (struct ptrace_sampler *)sampler;
	vec_for_each(thread, &sampler->recorder->tasks.threads)
		count_time(sampler->recorder, *thread, read_clock(*thread));
	s->is_sampling = on;
	s->next_round_ns = 0;
}

// A stop announces itself by SIGCHLD, which wakes the session.
static int64_t prepare_wait(struct sampler *sampler, struct poll_set *set)
{
	(void)set;
	return ((struct ptrace_sampler *)sampler)->next_round_ns - monotonic_ns();
}

static void meet(struct sampler *sampler, pid_t pid)
{
	proc_watch_meet(&((struct ptrace_sampler *)sampler)->watch, pid);
}

static void close_sampler(struct sampler *sampler)
{
	struct ptrace_sampler *s = (struct ptrace_sampler *)sampler;
	for (int64_t end_ns = monotonic_ns() + LAST_STOP_WAIT_NS;
	     s->pending.count && monotonic_ns() < end_ns; sleep_ns(100 * NS_PER_US))
		serve_stops(s, monotonic_ns());
	proc_watch_deinit(&s->watch);
	live_memory_deinit(&s->memory);
	vec_deinit(&s->pending);
	free(s);
}

// Opening its memory asks for the same permission as tracing it, and disturbs nothing.
static int try_access(pid_t pid)
{
	scoped_free char *path = xasprintf("/proc/%d/mem", pid);
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == EACCES ? EPERM : 0;
	return procfs_is_traced(pid) ? EPERM : 0;
}

static struct error *attach(struct ptrace_sampler *s)
{
	const struct sampling_plan *plan = s->sampler.plan;
	scoped(refusals) struct refusals refusals = {0};
	scoped_vec struct pids pids = {0};
	targets_expand(&plan->roots, plan->follow_children, &pids);
	vec_for_each(pid, &pids) {
		int errnum = try_access(*pid);
		if (errnum)
			refusals_add(&refusals, *pid, ptrace_explain_refusal(*pid, errnum));
		else
			proc_watch_add(&s->watch, *pid, false);
	}
	return refusals_conclude(&refusals, s->sampler.recorder->tasks.processes.count,
				 plan->listener);
}

static void describe(struct trace_writer *trace)
{
	scoped_error struct error *no_perf = perf_check_sampling();
	trace_write_info(trace, INFO_COLLECTOR_TYPE, "ptrace");
	trace_write_info(
		trace, INFO_COLLECTOR_LIMITS,
		"This sampler sees neither kernel stacks (that time goes to the calling "
		"function) nor threads that last only a few milliseconds. For the perf_event "
		"sampler: %s.",
		no_perf ? no_perf->hint : "leave out -knob sampler=ptrace");
}

struct error *ptrace_sampler_open(const struct sampling_plan *plan, struct recorder *recorder,
				  struct sampler **sampler)
{
	static const struct sampler_methods methods = {set_sampling, prepare_wait, drain,
						       close_sampler, meet};
	TRY(ptrace_check());
	struct ptrace_sampler *s = xcalloc(1, sizeof(*s));
	s->sampler = (struct sampler){&methods, plan, recorder};
	s->watch = (struct proc_watch){plan, &recorder->tasks};
	recorder->ledger.interval_ns = plan->interval_ns;
	recorder->wait_limits.is_polled = true;
	struct error *err = plan->is_launch ? NULL : attach(s);
	if (err) {
		close_sampler(&s->sampler);
		return err;
	}
	proc_watch_begin(&s->watch);
	describe(recorder->trace);
	*sampler = &s->sampler;
	return NULL;
}
