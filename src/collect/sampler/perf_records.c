#include "collect/sampler/perf_records.h"

#include <assert.h>

// After a loss, rereading all mappings is followed by a rest this many times as long.
enum { REREADING_REST_FACTOR = 100 };

void perf_tracker_init(struct perf_tracker *t, const struct sampling_plan *plan,
		       struct recorder *recorder, struct perf_events *events,
		       const struct perf_counters *counters)
{
	*t = (struct perf_tracker){
		plan,
		recorder,
		events,
		counters,
		{plan, events, &recorder->tasks},
		{plan, &recorder->tasks, perf_events_are_inherited(events)},
		.has_missed_births = plan->whole_system,
	};
}

void perf_tracker_deinit(struct perf_tracker *t)
{
	map_deinit(&t->source_by_thread);
	map_deinit(&t->thread_by_cpu);
	burst_timer_deinit(&t->burst);
	perf_exits_deinit(&t->exits);
}

static bool may_have_duplicates(const struct perf_tracker *t)
{
	return !t->plan->is_launch && perf_events_are_inherited(t->events);
}

// The roles of counters follow those of enum event_role.
static uint64_t source_key(pid_t tid, int cpu, size_t role)
{
	return map_pair((uint32_t)tid,
			(uint32_t)cpu * (EVENT_ROLES + MOST_PLANNED_EVENTS) + (uint32_t)role);
}

// Of the events that report the same thing of a thread on a CPU, the first that is heard counts.
static bool is_duplicate(struct perf_tracker *t, const struct ring_record *record, size_t role)
{
	uint32_t source = (uint32_t)record->event_id % MAP_NONE;
	return may_have_duplicates(t) && role != ROLE_BURST &&
	       map_intern(&t->source_by_thread, source_key(record->tid, record->ring->cpu, role),
			  source) != source;
}

static void forget_sources(struct perf_tracker *t, pid_t tid)
{
	vec_for_each(ring, &t->events->rings) {
		if (ring->use != RING_SAMPLES || !may_have_duplicates(t))
			continue;
		for (size_t role = 0; role < EVENT_ROLES + t->counters->list.count; role++)
			map_remove(&t->source_by_thread, source_key(tid, ring->cpu, role));
	}
}

void perf_tracker_end_deafness(struct perf_tracker *t)
{
	t->has_missed_births = true;
	// A thread that gets the number of one which ended unheard may have other events.
	map_deinit(&t->source_by_thread);
}

static bool is_followed(const struct perf_tracker *t, pid_t pid)
{
	return pid > 0 && (t->plan->follow_children || t->plan->whole_system ||
			   pids_contain(&t->plan->roots, pid));
}

// The timer of a CPU may meet a thread that has been given up for dead.
static bool is_ghost(const struct perf_tracker *t, const struct ring_record *record)
{
	struct task_status status;
	if (t->events->choice.layout != LAYOUT_CPU_TIMERS ||
	    record->raw.type != PERF_RECORD_SAMPLE ||
	    tasks_thread(&t->recorder->tasks, record->tid))
		return false;
	return procfs_status(record->pid, record->tid, &status) ? status.is_exiting
								: !t->has_missed_births;
}

// NULL for the idle thread, and those of other PID namespaces.
static struct live_thread *thread_of(struct perf_tracker *t, const struct ring_record *record)
{
	struct tasks *tasks = &t->recorder->tasks;
	if (record->tid == -1) // it has given its number back, but is still on the CPU
		return tasks_thread(tasks,
				    (pid_t)map_get(&t->thread_by_cpu, (uint64_t)record->ring->cpu));
	if (!is_followed(t, record->pid) || is_ghost(t, record))
		return NULL;
	return tasks_adopt(tasks, record->pid, record->tid, !t->has_missed_births, record->time_ns);
}

// The record of a switch follows its sample at once, in the CPU's other ring.
static bool is_preemption_next(const struct perf_tracker *t, const struct cpu_ring *ring)
{
	assert(ring->use == RING_SAMPLES);
	size_t tracking = (size_t)(ring - t->events->rings.items) - RING_SAMPLES + RING_TRACKING;
	const struct perf_record *next = t->events->rings.items[tracking].upcoming;
	return next &&
	       (next->type == PERF_RECORD_SWITCH || next->type == PERF_RECORD_SWITCH_CPU_WIDE) &&
	       next->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

// Timers and switches share a ring, and their periods tell them apart without a lookup by id.
static enum event_role role_of_period(const struct perf_tracker *t, int64_t period)
{
	if (period == EACH_SWITCH)
		return ROLE_SWITCH;
	return period > t->plan->interval_ns / 2 ? ROLE_STEADY : ROLE_BURST;
}

static void see_state(struct perf_tracker *t, struct live_thread *thread, enum run_state state,
		      int64_t time_ns)
{
	if (!t->recorder->ledger.lacks_switches)
		recorder_switch(t->recorder, thread, state, time_ns);
}

static void take_sample(struct perf_tracker *t, const struct ring_record *record)
{
	struct event_counter *counter = perf_counters_find(t->counters, record->event_id);
	// The samples of both timers and of switches have the same fields.
	const struct perf_event_attr *attr =
		counter ? &counter->attr : &t->events->attrs[ROLE_STEADY];
	struct raw_sample sample;
	if (!ring_record_decode(record, attr, t->recorder->walker.arch, &sample))
		return;
	sample.event = counter ? counter->id : 0;

	size_t role = counter ? EVENT_ROLES + (size_t)(counter - t->counters->list.items)
			      : role_of_period(t, sample.period_ns);
	if (is_duplicate(t, record, role))
		return;
	struct live_thread *thread = thread_of(t, record);
	// That of a child which is not followed was not lost either.
	if (counter && (thread || !t->plan->whole_system))
		counter->sampled += counter->planned->period * record->weight;
	bool is_timer = role == ROLE_STEADY || role == ROLE_BURST;
	if (!thread || (is_timer && !burst_timer_counts(&t->burst, thread, role, sample.time_ns)))
		return;
	tasks_write_name(thread);
	// One that was running when it was first seen has no record of being switched in.
	see_state(t, thread, RUN_RUNNING, sample.time_ns);
	if (role != ROLE_SWITCH)
		ring_record_unwind(record, attr, &sample, t->recorder, thread);
	else if (!is_preemption_next(t, record->ring))
		NOTIFY(&t->recorder->tasks, blocking, thread, &sample);
}

static void take_mapping(struct live_thread *thread, const struct ring_record *record)
{
	perf_exits_see_mapping(thread);
	struct perf_mapping m;
	if (perf_decode_mapping(&record->raw, &m))
		tasks_map(thread,
			  &(struct mapping_event){m.start, m.end, m.offset, m.inode.device,
						  m.inode.inode, m.path},
			  record->time_ns);
}

static void take_name(struct perf_tracker *t, const struct ring_record *record)
{
	struct tasks *tasks = &t->recorder->tasks;
	struct perf_task task;
	perf_decode_task(&record->raw, &task);
	pid_t pid = (pid_t)task.pid;
	struct live_thread *thread = tasks_thread(tasks, (pid_t)task.tid);
	if (record->raw.misc & PERF_RECORD_MISC_COMM_EXEC && is_followed(t, pid)) {
		tasks_exec(tasks, pid, task.name, record->time_ns);
		see_state(t, tasks_thread(tasks, pid), RUN_RUNNING, record->time_ns);
	} else if (thread) {
		tasks_rename_at(thread, task.name, record->time_ns);
	}
}

static void take_fork(struct perf_tracker *t, struct live_thread *parent,
		      const struct ring_record *record)
{
	struct perf_task task;
	perf_decode_task(&record->raw, &task);
	pid_t pid = (pid_t)task.pid, tid = (pid_t)task.tid;
	struct tasks *tasks = &t->recorder->tasks;
	perf_exits_see_fork(&t->exits, tid);
	switch_budget_spend(&t->budget, (int64_t)t->events->choice.cpus.count * EVENT_COPY_COST_NS);
	if (!is_followed(t, pid))
		return;
	tasks_fork(tasks, parent, pid, tid, record->time_ns);
	struct live_thread *child = tasks_thread(tasks, tid);
	if (child->known_since_ns != record->time_ns)
		return;
	burst_timer_see_fork(&t->burst, parent, child, record->time_ns);
	// A new thread is ready to run, and its first record is of being switched in.
	see_state(t, child, RUN_PREEMPTED, record->time_ns);
}

static void take_exit(struct perf_tracker *t, const struct ring_record *record)
{
	struct live_thread *thread = tasks_thread(&t->recorder->tasks, record->tid);
	forget_sources(t, record->tid);
	if (!thread)
		return;
	if (t->events->has_burst)
		burst_timer_see_exit(&t->burst, thread, record->time_ns);
	if (!t->exits.are_inherited)
		map_put(&t->thread_by_cpu, (uint64_t)record->ring->cpu, (uint32_t)thread->tid);
	perf_exits_take(&t->exits, thread, record->time_ns);
}

static void take_switch(struct perf_tracker *t, struct live_thread *thread,
			const struct ring_record *record)
{
	bool in = !(record->raw.misc & PERF_RECORD_MISC_SWITCH_OUT);
	switch_budget_spend(&t->budget, SWITCH_RECORD_COST_NS);
	thread->account.cpu = (uint32_t)record->ring->cpu;
	if (t->plan->needs_switches)
		tasks_write_name(thread);
	if (t->plan->whole_system && in)
		map_put(&t->thread_by_cpu, thread->account.cpu, (uint32_t)thread->tid);
	else if (t->plan->whole_system)
		map_remove(&t->thread_by_cpu, thread->account.cpu);
	ledger_switch(&t->recorder->ledger, &thread->account, in, record->time_ns);
	bool is_preempted = record->raw.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	recorder_switch(t->recorder, thread,
			in	       ? RUN_RUNNING
			: is_preempted ? RUN_PREEMPTED
				       : RUN_BLOCKED,
			record->time_ns);
}

static void take_loss(struct perf_tracker *t, const struct ring_record *record)
{
	uint64_t count = perf_decode_loss(&record->raw);
	bool is_of_samples = record->ring->use == RING_SAMPLES;
	*(is_of_samples ? &t->lost_samples : &t->lost_records) += count;
	t->recorder->ledger.is_losing |= is_of_samples;
	if (!is_of_samples)
		switch_budget_spend(&t->budget, (int64_t)count * SWITCH_RECORD_COST_NS);
	// Any of them may have been a mapping, if the ring has those.
	if (is_of_samples == (t->events->choice.layout == LAYOUT_ONE_TIMER))
		t->must_reread_mappings = true;
}

static void take_tracking(struct perf_tracker *t, const struct ring_record *record)
{
	uint32_t type = record->raw.type;
	if (type == PERF_RECORD_COMM) {
		take_name(t, record);
		return;
	}
	if (type == PERF_RECORD_EXIT) {
		take_exit(t, record);
		return;
	}
	bool is_switch = type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (is_switch && t->recorder->ledger.lacks_switches)
		return;
	struct live_thread *thread = thread_of(t, record);
	if (thread && type == PERF_RECORD_MMAP2)
		take_mapping(thread, record);
	else if (thread && type == PERF_RECORD_FORK)
		take_fork(t, thread, record);
	else if (thread && is_switch)
		take_switch(t, thread, record);
}

void perf_tracker_take(struct perf_tracker *t, const struct ring_record *record)
{
	bool is_of_samples = record->ring->use == RING_SAMPLES;
	if (record->raw.type == PERF_RECORD_SAMPLE) {
		take_sample(t, record);
	} else if (record->raw.type == PERF_RECORD_LOST) {
		take_loss(t, record);
	} else if (record->raw.type == PERF_RECORD_THROTTLE) {
		t->throttles++;
		t->recorder->ledger.is_losing = true;
	} else if (record->raw.type != PERF_RECORD_UNTHROTTLE &&
		   !is_duplicate(t, record, is_of_samples ? ROLE_STEADY : ROLE_TRACKING)) {
		take_tracking(t, record);
	}
}

void perf_tracker_catch_up(struct perf_tracker *t, int64_t now_ns, bool is_sampling)
{
	struct tasks *tasks = &t->recorder->tasks;
	perf_exits_catch_up(&t->exits, now_ns, !is_sampling && tasks->ledger->lacks_switches);
	tasks_write_names(tasks);
	if (is_sampling)
		burst_timer_steer(&t->burst, now_ns);

	if (!t->must_reread_mappings || now_ns < t->next_rereading_ns)
		return;
	t->must_reread_mappings = false;
	int64_t start_cpu_ns = own_cpu_ns();
	vec_for_each(process, &tasks->processes)
		tasks_reread_mappings(*process);
	t->next_rereading_ns = now_ns + (own_cpu_ns() - start_cpu_ns) * REREADING_REST_FACTOR;
}
