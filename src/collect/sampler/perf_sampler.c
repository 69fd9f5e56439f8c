// The sampler that perf_event drives: opens the events, and has their rings drained.
#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/os/container.h"
#include "collect/os/targets.h"
#include "collect/perf/perf_access.h"
#include "collect/sampler/perf_records.h"
#include "collect/sampler/ring_drain.h"

#include <errno.h>
#include <inttypes.h>

// The burst timer costs five times as much, so it runs only while short threads use much of the
// CPU.
#define BURST_WINDOW_NS (100 * NS_PER_MS)
#define BURST_LINGER_NS (150 * NS_PER_MS)
enum { BURST_LEAST_THREADS = 4, BURST_LEAST_PERCENT = 15 };

#define LAST_REPEAT_NS (200 * NS_PER_MS)

enum { MOST_ATTACH_ROUNDS = 4, THREADS_BETWEEN_DRAINS = 64 };

struct perf_sampler {
	struct sampler sampler;
	struct perf_events events;
	struct perf_counters counters;
	struct perf_tracker tracker;
	struct ring_drain drain;
	uint64_t reported_losses;

	bool is_sampling;
	enum event_role timer;
	int64_t switched_ns, next_repeat_ns; // 0 when no repeat is due
	struct ledger window_start;	     // its totals when the burst window began
	int64_t window_start_ns, last_burst_need_ns;
};

static void tell_events(const struct perf_sampler *s)
{
	perf_events_switch(&s->events, s->timer == ROLE_BURST ? ROLE_STEADY : ROLE_BURST, false);
	perf_events_switch(&s->events, s->timer, s->is_sampling);
	perf_events_switch(&s->events, ROLE_SWITCH, s->is_sampling);
	perf_counters_switch(&s->counters, s->is_sampling);
}

static void switch_events(struct perf_sampler *s)
{
	tell_events(s);
	s->switched_ns = monotonic_ns();
	s->next_repeat_ns = s->switched_ns + NS_PER_MS;
}

// A switch misses the copies that a fork is just making. Parent and child may then trade their
// events, and every later child inherits the stale state. So it is repeated, at doubling gaps.
static void repeat_switch(struct perf_sampler *s, int64_t now_ns)
{
	if (!s->next_repeat_ns || now_ns < s->next_repeat_ns)
		return;
	tell_events(s);
	int64_t age_ns = now_ns - s->switched_ns;
	s->next_repeat_ns = age_ns < LAST_REPEAT_NS ? now_ns + age_ns : 0;
}

static void set_sampling(struct sampler *sampler, bool on)
{
	struct perf_sampler *s = (struct perf_sampler *)sampler;
	if (on == s->is_sampling)
		return;
	s->is_sampling = on;
	s->counters.next_reading_ns = 0; // none is taken during a pause
	switch_events(s);
}

static int64_t prepare_wait(struct sampler *sampler, struct poll_set *set)
{
	struct perf_sampler *s = (struct perf_sampler *)sampler;
	bool is_timer_alone = s->is_sampling && !s->events.has_switch && !s->counters.list.count;
	return ring_drain_prepare_wait(&s->drain, &s->events.attrs[s->timer], is_timer_alone, set);
}

static void choose_timer(struct perf_sampler *s, int64_t now_ns)
{
	const struct ledger *now = &s->sampler.recorder->ledger, *before = &s->window_start;
	bool is_needed = now->short_threads - before->short_threads >= BURST_LEAST_THREADS &&
			 (now->short_threads_ran_ns - before->short_threads_ran_ns) * 100 >
				 (now->ran_ns - before->ran_ns) * BURST_LEAST_PERCENT;
	if (is_needed)
		s->last_burst_need_ns = now_ns;
	if (is_needed || now_ns - s->window_start_ns > BURST_WINDOW_NS) {
		s->window_start = *now;
		s->window_start_ns = now_ns;
	}
	enum event_role timer =
		now_ns - s->last_burst_need_ns < BURST_LINGER_NS ? ROLE_BURST : ROLE_STEADY;
	if (timer == s->timer || !s->is_sampling || !s->events.has_burst)
		return;
	s->tracker.stopped_timer = s->timer;
	s->timer = timer;
	switch_events(s);
	s->tracker.timer_stopped_ns = s->switched_ns;
	tell(s->sampler.plan->listener, MESSAGE_LOG, "sampling every %.3f ms%s",
	     (double)s->events.attrs[timer].sample_period / NS_PER_MS,
	     timer == ROLE_BURST ? " while short threads abound" : " again");
}

static void report_losses(struct perf_sampler *s)
{
	const struct perf_tracker *t = &s->tracker;
	struct trace_writer *trace = s->sampler.recorder->trace;
	s->reported_losses = t->lost_samples + t->lost_records + t->throttles;
	trace_write_info(trace, INFO_LOST_SAMPLES, "%" PRIu64,
			 s->sampler.recorder->earlier_lost_samples + t->lost_samples);
	trace_write_info(trace, INFO_LOST_RECORDS, "%" PRIu64, t->lost_records);
	trace_write_info(trace, INFO_THROTTLES, "%" PRIu64, t->throttles);
}

static void take_record(void *tracker, const struct ring_record *record)
{
	perf_tracker_take(tracker, record);
}

static void drain(struct sampler *sampler, int64_t now_ns)
{
	struct perf_sampler *s = (struct perf_sampler *)sampler;
	ring_drain_round(&s->drain, &s->events.attrs[s->timer], now_ns);
	sampler->recorder->schedule.reported_ns = now_ns;
	perf_tracker_catch_up(&s->tracker, now_ns);
	const struct perf_tracker *t = &s->tracker;
	if (t->lost_samples + t->lost_records + t->throttles != s->reported_losses)
		report_losses(s);
	choose_timer(s, now_ns);
	repeat_switch(s, now_ns);
	if (!sampler->recorder->ledger.is_paused)
		perf_counters_tick(&s->counters, now_ns);
}

static void sampler_free(struct perf_sampler *s)
{
	ring_drain_deinit(&s->drain);
	perf_counters_deinit(&s->counters);
	perf_events_deinit(&s->events);
	perf_tracker_deinit(&s->tracker);
	free(s);
}

static void close_sampler(struct sampler *sampler)
{
	struct perf_sampler *s = (struct perf_sampler *)sampler;
	// A ring tells of a loss only with its next record, which may never have come.
	uint64_t counted =
		perf_events_lost_samples(&s->events) +
		perf_counters_finish(&s->counters, sampler->recorder->schedule.reported_ns);
	s->tracker.lost_samples = MAX(s->tracker.lost_samples, counted);
	report_losses(s);
	sampler->recorder->earlier_lost_samples += s->tracker.lost_samples;
	sampler_free(s);
}

static struct error *explain_open_failure(const struct perf_sampler *s, int errnum, pid_t pid)
{
	if (errnum == EMFILE)
		return error_with_hint(
			error_new("too few descriptors: perf_event needs %zu for each thread",
				  s->events.rings.count / RINGS_PER_CPU *
					  (RINGS_PER_CPU + s->counters.list.count +
					   (s->counters.list.count > 0))),
			"raise the hard limit with 'ulimit -Hn' as root, or use -knob "
			"sampler=ptrace%s",
			if_contained(DESCRIPTOR_CURE));
	if ((errnum == EACCES || errnum == EPERM) && pid > 0)
		return targets_explain_refusal(pid, errnum);
	return error_with_hint(error_from_errno(errnum, "perf_event_open refused the target"),
			       "run 'kelvin -self-check', or use -knob sampler=ptrace");
}

static int add_target(struct perf_sampler *s, pid_t tid)
{
	return perf_events_add(&s->events, tid) ?: perf_counters_add(&s->counters, &s->events, tid);
}

static void adopt(struct recorder *recorder, pid_t pid, pid_t tid)
{
	int64_t now_ns = monotonic_ns();
	bool is_known = tasks_thread(&recorder->tasks, tid);
	struct live_thread *thread = tasks_adopt(&recorder->tasks, pid, tid, false, now_ns);
	struct task_status status;
	if (!is_known && procfs_status(pid, tid, &status) && status.state == 'R')
		recorder_switch(recorder, thread, RUN_RUNNING, now_ns);
}

// Gives events to the threads of one process that have none yet. Returns 0 or an errno value.
static int attach_threads(struct perf_sampler *s, pid_t pid, struct map *tried)
{
	scoped_vec struct pids tids = {0};
	procfs_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		if (map_get(tried, (uint64_t)*tid) != MAP_NONE)
			continue;
		map_put(tried, (uint64_t)*tid, 0);
		int errnum = add_target(s, *tid);
		if (errnum && errnum != ESRCH)
			return errnum;
		// Only now that its events are on can no mapping slip between /proc and them.
		if (!errnum)
			adopt(s->sampler.recorder, pid, *tid);
		if (tried->count % THREADS_BETWEEN_DRAINS == 0)
			drain(&s->sampler, monotonic_ns());
	}
	return 0;
}

// CAP_PERFMON allows samples of another user's process, but may not show what code it has.
static void warn_of_hidden_mappings(const struct perf_sampler *s)
{
	vec_for_each(process, &s->sampler.recorder->tasks.processes) {
		pid_t pid = (*process)->account.pid;
		if (!procfs_hides_mappings(pid))
			continue;
		struct error *refusal = targets_explain_refusal(pid, EACCES);
		tell(s->sampler.plan->listener, MESSAGE_WARNING,
		     "Kelvin may not read the mappings of %s (PID %d), so its code has no names "
		     "and no stacks; %s",
		     (*process)->name, pid, refusal->hint);
		error_free(refusal);
		return;
	}
}

// A thread born of one that had no events yet is found by the next round.
static struct error *attach(struct perf_sampler *s)
{
	const struct sampling_plan *plan = s->sampler.plan;
	scoped(map) struct map tried = {0};
	scoped(refusals) struct refusals refusals = {0};
	size_t tried_before = SIZE_MAX;
	for (int round = 0; round < MOST_ATTACH_ROUNDS && tried.count != tried_before; round++) {
		tried_before = tried.count;
		scoped_vec struct pids pids = {0};
		targets_expand(&plan->roots, plan->follow_children, &pids);
		vec_for_each(pid, &pids) {
			if (pids_contain(&refusals.pids, *pid))
				continue;
			int errnum = attach_threads(s, *pid, &tried);
			if (errnum == EACCES || errnum == EPERM)
				refusals_add(&refusals, *pid,
					     explain_open_failure(s, errnum, *pid));
			else if (errnum)
				return explain_open_failure(s, errnum, *pid);
		}
	}
	drain(&s->sampler, monotonic_ns());
	warn_of_hidden_mappings(s);
	return refusals_conclude(&refusals, s->sampler.recorder->tasks.processes.count,
				 plan->listener);
}

static struct error *open_events(struct perf_sampler *s, bool sample_kernel)
{
	const struct sampling_plan *plan = s->sampler.plan;
	TRY(perf_events_init(&s->events, plan, sample_kernel));
	ring_drain_init(&s->drain, &s->events.rings, s->sampler.recorder,
			(struct record_taker){take_record, &s->tracker});
	TRY(perf_counters_init(&s->counters, plan, &s->events, s->sampler.recorder));
	if (!plan->is_launch && !plan->whole_system)
		return attach(s);
	pid_t target = plan->whole_system ? -1 : plan->roots.items[0];
	int errnum = add_target(s, target);
	s->is_sampling = s->events.attrs[ROLE_STEADY].enable_on_exec;
	return errnum ? explain_open_failure(s, errnum, -1) : NULL;
}

static void describe(const struct perf_sampler *s, const struct error *no_kernel)
{
	const struct sampling_plan *plan = s->sampler.plan;
	struct trace_writer *trace = s->sampler.recorder->trace;
	trace_write_info(trace, INFO_COLLECTOR_TYPE, "perf_event timer, %s",
			 no_kernel ? "user code only" : "user and kernel code");
	const char *without_root = plan->is_launch && !plan->events.count
					   ? " Without root, -knob sampler=signal gives that time "
					     "to the functions that called the kernel."
					   : "";
	if (no_kernel)
		trace_write_info(trace, INFO_COLLECTOR_LIMITS,
				 "Time in the kernel is measured but has no stacks; %s.%s",
				 no_kernel->hint, without_root);
	if (plan->whole_system && has_own_pid_namespace())
		tell(plan->listener, MESSAGE_WARNING,
		     "only this container's processes are sampled; for the whole machine, start it "
		     "with '--pid=host' (Kubernetes: hostPID: true)");
	tell(plan->listener, MESSAGE_LOG,
	     "perf_event: %zu KiB for samples on each CPU, %u bytes of stack in each sample",
	     cpu_rings_sample_bytes(&s->events.rings) >> 10,
	     s->events.attrs[ROLE_STEADY].sample_stack_user);
}

struct error *perf_sampler_open(const struct sampling_plan *plan, struct recorder *recorder,
				struct sampler **sampler)
{
	static const struct sampler_methods methods = {set_sampling, prepare_wait, drain,
						       close_sampler};
	scoped_error struct error *no_kernel = perf_check_kernel();
	struct perf_sampler *s = xcalloc(1, sizeof(*s));
	s->sampler = (struct sampler){&methods, plan, recorder};
	s->tracker = (struct perf_tracker){plan, recorder, &s->events, &s->counters};
	s->timer = ROLE_STEADY;
	recorder->ledger.interval_ns = plan->interval_ns;
	recorder->ledger.sees_kernel = !no_kernel;
	recorder->ledger.sees_every_thread = true;
	struct error *err = open_events(s, !no_kernel);
	if (err) {
		sampler_free(s);
		return err;
	}
	// A later run of the program has them already.
	if (!no_kernel && !recorder->stacks.kernel)
		recorder->stacks.kernel = kernel_symbols_on_demand();
	if (s->events.has_switch)
		s->sampler.switch_stack_bytes = s->events.attrs[ROLE_SWITCH].sample_stack_user;
	describe(s, no_kernel);
	report_losses(s);
	*sampler = &s->sampler;
	return NULL;
}
