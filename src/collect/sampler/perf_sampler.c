// The sampler that perf_event drives: opens the events, and has their rings drained.
#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/os/container.h"
#include "collect/os/cpuset.h"
#include "collect/os/priority.h"
#include "collect/os/targets.h"
#include "collect/perf/perf_access.h"
#include "collect/sampler/deaf_spell.h"
#include "collect/sampler/perf_records.h"
#include "collect/sampler/ring_drain.h"

#include <errno.h>
#include <inttypes.h>

#define LAST_REPEAT_NS (200 * NS_PER_MS)
#define CPUSET_PERIOD_NS NS_PER_SECOND

enum { MOST_ATTACH_ROUNDS = 4, THREADS_BETWEEN_DRAINS = 64 };

struct perf_sampler {
	struct sampler sampler;
	struct perf_events events;
	struct perf_counters counters;
	struct perf_tracker tracker;
	struct ring_drain drain;
	uint64_t reported_losses;

	bool is_sampling;
	int64_t switched_ns, next_repeat_ns; // 0 when no repeat is due
	struct deaf_spell spell;
	int64_t cpuset_checked_ns;
	bool has_left_cpuset;
};

static bool has_one_timer(const struct perf_sampler *s)
{
	return s->events.choice.layout == LAYOUT_ONE_TIMER;
}

static void end_switch_records(struct perf_sampler *s, int64_t now_ns)
{
	struct recorder *r = s->sampler.recorder;
	if (has_one_timer(s))
		perf_events_close(&s->events, ROLE_TRACKING);
	if (!r->ledger.lacks_switches)
		census_begin(&r->census, &r->tasks, now_ns);
}

static void tell_events(const struct perf_sampler *s)
{
	perf_events_switch(&s->events, ROLE_STEADY, s->is_sampling);
	perf_events_switch(&s->events, ROLE_SWITCH, s->is_sampling);
	perf_counters_switch(&s->counters, s->is_sampling);
}

static void switch_events(struct perf_sampler *s)
{
	tell_events(s);
	s->switched_ns = monotonic_ns();
	s->next_repeat_ns = perf_events_are_inherited(&s->events) ? s->switched_ns + NS_PER_MS : 0;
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
	// Also where the timer has run since it was opened, as after an attach.
	if (on)
		ring_drain_start(&s->drain, &s->events.attrs[ROLE_STEADY]);
	if (on == s->is_sampling)
		return;
	s->is_sampling = on;
	s->counters.next_reading_ns = 0; // none is taken during a pause
	switch_events(s);
	if (!on)
		burst_timer_stop(&s->tracker.burst);
	if (!has_one_timer(s))
		return;
	if (on) {
		end_switch_records(s, monotonic_ns());
		perf_tracker_end_deafness(&s->tracker);
		deaf_spell_end(&s->spell);
	} else {
		perf_events_close(&s->events, ROLE_TRACKING);
	}
}

static void meet(struct sampler *sampler, pid_t pid)
{
	struct perf_sampler *s = (struct perf_sampler *)sampler;
	if (s->spell.has_begun)
		proc_watch_meet(&s->spell.watch, pid);
}

static int64_t prepare_wait(struct sampler *sampler, struct poll_set *set)
{
	struct perf_sampler *s = (struct perf_sampler *)sampler;
	bool is_timer_alone = s->is_sampling && !s->events.has_switch && !s->counters.list.count;
	const struct perf_event_attr *attrs = s->events.attrs;
	return ring_drain_prepare_wait(&s->drain, &attrs[ROLE_STEADY],
				       burst_timer_is_on(&s->tracker.burst) ? &attrs[ROLE_BURST]
									    : NULL,
				       is_timer_alone, set);
}

static void keep_to_budget(struct perf_sampler *s, int64_t now_ns)
{
	if (!s->events.has_tracking ||
	    !switch_budget_is_spent(&s->tracker.budget, s->sampler.recorder->ledger.ran_ns,
				    burst_timer_is_on(&s->tracker.burst)))
		return;
	end_switch_records(s, now_ns);
	tell(s->sampler.plan->listener, MESSAGE_LOG,
	     "switches are too many to be recorded cheaply, so utilization is estimated");
}

static void watch_cpuset(struct perf_sampler *s, int64_t now_ns)
{
	struct recorder *r = s->sampler.recorder;
	r->ledger.is_losing |= s->has_left_cpuset;
	if (s->events.choice.has_all_cpus || s->has_left_cpuset ||
	    now_ns - s->cpuset_checked_ns < CPUSET_PERIOD_NS)
		return;
	s->cpuset_checked_ns = now_ns;
	vec_for_each(process, &r->tasks.processes)
		s->has_left_cpuset |=
			cpuset_is_left(&s->events.choice.cpus, (*process)->account.pid);
	if (s->has_left_cpuset)
		tell(s->sampler.plan->listener, MESSAGE_WARNING,
		     "the target's cpuset has changed, and its time on the new CPUs counts as lost "
		     "samples; attach again with -target-pid");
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
	if (s->events.choice.filter)
		target_filter_sift(s->events.choice.filter);
	ring_drain_round(&s->drain, &s->events.attrs[ROLE_STEADY], now_ns);
	sampler->recorder->schedule.reported_ns = now_ns;
	perf_tracker_catch_up(&s->tracker, now_ns, s->is_sampling);
	const struct perf_tracker *t = &s->tracker;
	if (t->lost_samples + t->lost_records + t->throttles != s->reported_losses)
		report_losses(s);
	if (has_one_timer(s) && s->is_sampling)
		keep_to_budget(s, now_ns);
	// The round that ends the sampling is still settled with what the records say.
	else if (has_one_timer(s) && sampler->recorder->ledger.is_paused)
		deaf_spell_go_on(&s->spell, now_ns);
	watch_cpuset(s, now_ns);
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
	proc_watch_deinit(&s->spell.watch);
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
	if (s->events.choice.filter)
		s->tracker.lost_records += target_filter_missed(s->events.choice.filter);
	report_losses(s);
	sampler->recorder->earlier_lost_samples += s->tracker.lost_samples;
	sampler_free(s);
}

static struct error *explain_open_failure(const struct perf_sampler *s, int errnum, pid_t pid)
{
	if (errnum == EMFILE)
		return error_with_hint(
			error_new("too few descriptors: perf_event needs %zu for each thread",
				  s->events.choice.cpus.count *
					  (1 + s->events.has_tracking + s->events.has_switch +
					   s->counters.list.count + (s->counters.list.count > 0))),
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
	if (!is_known && !recorder->ledger.lacks_switches && procfs_status(pid, tid, &status) &&
	    status.state == 'R')
		recorder_switch(recorder, thread, RUN_RUNNING, now_ns);
}

// No record would tell of the end of one that is ending already. Returns 0 or ESRCH.
static int check_alive(pid_t pid, pid_t tid)
{
	struct task_status status;
	return procfs_status(pid, tid, &status) && !status.is_exiting ? 0 : ESRCH;
}

// Gives events to the threads of one process that have none yet. Returns 0 or an errno value.
static int attach_threads(struct perf_sampler *s, pid_t pid, struct map *tried)
{
	struct target_filter *filter = s->events.choice.filter;
	int refusal = filter ? target_filter_add(filter, pid) : 0;
	if (refusal)
		return refusal == ESRCH ? 0 : refusal;
	scoped_vec struct pids tids = {0};
	procfs_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		if (map_get(tried, (uint64_t)*tid) != MAP_NONE)
			continue;
		map_put(tried, (uint64_t)*tid, 0);
		int errnum = filter ? check_alive(pid, *tid) : add_target(s, *tid);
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
	perf_tracker_init(&s->tracker, plan, s->sampler.recorder, &s->events, &s->counters);
	ring_drain_init(&s->drain, &s->events.rings, &s->counters, s->sampler.recorder,
			(struct record_taker){take_record, &s->tracker});
	if (plan->is_launch && !plan->whole_system)
		priority_fit(0);
	TRY(perf_counters_init(&s->counters, plan, &s->events, s->sampler.recorder));
	const struct perf_event_attr *timer = &s->events.attrs[ROLE_STEADY];
	s->is_sampling = timer->enable_on_exec || !timer->disabled;
	struct ledger *ledger = &s->sampler.recorder->ledger;
	ledger->books_reaped = timer->inherit && plan->follow_children;
	ledger->has_cpu_timers = s->events.choice.layout == LAYOUT_CPU_TIMERS;
	if (ledger->has_cpu_timers)
		end_switch_records(s, monotonic_ns());
	int errnum = 0;
	if (plan->whole_system || (timer->inherit && plan->is_launch))
		errnum = add_target(s, timer->inherit ? plan->roots.items[0] : -1);
	if (errnum)
		return explain_open_failure(s, errnum, -1);
	if (!plan->is_launch && !plan->whole_system)
		TRY(attach(s));
	if (has_one_timer(s) && !s->events.has_tracking)
		end_switch_records(s, monotonic_ns());
	// A scan after a pause must pass over the collector's children, and those that refused it.
	if (has_one_timer(s))
		proc_watch_begin(&s->spell.watch);
	if (plan->start_paused)
		set_sampling(&s->sampler, false);
	return NULL;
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
	     "perf_event: timers on %s, %zu KiB for samples on each CPU, %u bytes of stack in each "
	     "sample",
	     perf_events_are_inherited(&s->events) ? "the threads" : "the CPUs",
	     cpu_rings_sample_bytes(&s->events.rings) >> 10,
	     s->events.attrs[ROLE_STEADY].sample_stack_user);
}

struct error *perf_sampler_open(const struct sampling_plan *plan, struct recorder *recorder,
				struct sampler **sampler)
{
	static const struct sampler_methods methods = {set_sampling, prepare_wait, drain,
						       close_sampler, meet};
	scoped_error struct error *no_kernel = perf_check_kernel();
	struct perf_sampler *s = xcalloc(1, sizeof(*s));
	s->sampler = (struct sampler){&methods, plan, recorder};
	s->spell = (struct deaf_spell){{plan, &recorder->tasks}, &s->events};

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
