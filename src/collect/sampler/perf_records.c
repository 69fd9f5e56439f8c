#include "collect/sampler/perf_records.h"

#include <assert.h>

// How long the whole machine's events are taken to see a thread after its exit record.
#define ENDING_NS (200 * NS_PER_MS)

void perf_tracker_deinit(struct perf_tracker *t)
{
	map_deinit(&t->source_by_thread);
	map_deinit(&t->thread_by_cpu);
	vec_deinit(&t->ended);
	vec_deinit(&t->escapees);
}

static bool is_attach(const struct sampling_plan *plan)
{
	return !plan->is_launch && !plan->whole_system;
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
	return is_attach(t->plan) &&
	       map_intern(&t->source_by_thread, source_key(record->tid, record->ring->cpu, role),
			  source) != source;
}

static void forget_sources(struct perf_tracker *t, pid_t tid)
{
	vec_for_each(ring, &t->events->rings) {
		for (size_t role = 0; role < EVENT_ROLES + t->counters->list.count; role++)
			map_remove(&t->source_by_thread, source_key(tid, ring->cpu, role));
	}
}

static bool is_followed(const struct perf_tracker *t, pid_t pid)
{
	return pid > 0 && (t->plan->follow_children || t->plan->whole_system ||
			   pids_contain(&t->plan->roots, pid));
}

// NULL for the idle thread, and those of other PID namespaces.
static struct live_thread *thread_of(struct perf_tracker *t, const struct ring_record *record)
{
	struct tasks *tasks = &t->recorder->tasks;
	if (record->tid == -1) // it has given its number back, but is still on the CPU
		return tasks_thread(tasks,
				    (pid_t)map_get(&t->thread_by_cpu, (uint64_t)record->ring->cpu));
	if (!is_followed(t, record->pid))
		return NULL;
	return tasks_adopt(tasks, record->pid, record->tid, !t->plan->whole_system,
			   record->time_ns);
}

// The record of a switch follows its sample at once, in the CPU's other ring.
static bool is_preemption_next(const struct perf_tracker *t, const struct cpu_ring *ring)
{
	assert(ring->use == RING_SAMPLES);
	size_t tracking = (size_t)(ring - t->events->rings.items) - RING_SAMPLES + RING_TRACKING;
	const struct perf_event_header *next =
		perf_ring_peek(&t->events->rings.items[tracking].ring);
	return next &&
	       (next->type == PERF_RECORD_SWITCH || next->type == PERF_RECORD_SWITCH_CPU_WIDE) &&
	       next->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

// Timers and switches share a ring, and their periods tell them apart without a lookup by id.
static enum event_role role_of_period(const struct perf_tracker *t, int64_t period)
{
	if (period == EACH_SWITCH)
		return ROLE_SWITCH;
	return period == t->plan->interval_ns ? ROLE_STEADY : ROLE_BURST;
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
	bool is_stale = t->timer_stopped_ns && role == t->stopped_timer &&
			sample.time_ns > t->timer_stopped_ns;
	if (is_stale || is_duplicate(t, record, role))
		return;
	struct live_thread *thread = thread_of(t, record);
	// That of a child which is not followed was not lost either.
	if (counter && (thread || !t->plan->whole_system))
		counter->sampled += counter->planned->period;
	if (!thread)
		return;
	tasks_write_name(thread);
	// One that was running when it was first seen has no record of being switched in.
	recorder_switch(t->recorder, thread, RUN_RUNNING, sample.time_ns);
	if (role != ROLE_SWITCH)
		ring_record_unwind(record, attr, &sample, t->recorder, thread);
	else if (!is_preemption_next(t, record->ring))
		NOTIFY(&t->recorder->tasks, blocking, thread, &sample);
}

static void take_mapping(struct live_thread *thread, const struct ring_record *record)
{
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
		recorder_switch(t->recorder, tasks_thread(tasks, pid), RUN_RUNNING,
				record->time_ns);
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
	vec_for_each(escapee, &t->escapees)
		escapee->is_successor |= escapee->pid == tid;
	if (!is_followed(t, pid))
		return;
	tasks_fork(tasks, parent, pid, tid, record->time_ns);
	struct live_thread *child = tasks_thread(tasks, tid);
	// A new thread is ready to run, and its first record is of being switched in.
	if (child->known_since_ns == record->time_ns)
		recorder_switch(t->recorder, child, RUN_PREEMPTED, record->time_ns);
}

// The kernel also reports an exit when it takes the events from a program that gains privileges.
static void check_for_escape(struct perf_tracker *t, struct live_thread *thread)
{
	struct escapee escapee = {thread->tid};
	thread->process->account.has_escaped =
		procfs_status(thread->tid, thread->tid, &escapee.status) &&
		!escapee.status.is_exiting && !tasks_is_successor(thread, &escapee.status);
	escapee.seen_ns = monotonic_ns();
	if (thread->process->account.has_escaped)
		vec_push(&t->escapees, escapee);
}

static void report_escapes(struct perf_tracker *t, int64_t now_ns)
{
	struct ledger *ledger = &t->recorder->ledger;
	size_t kept = 0;
	vec_for_each(escapee, &t->escapees) {
		if (escapee->seen_ns > now_ns) {
			t->escapees.items[kept++] = *escapee;
		} else if (!escapee->is_successor && !ledger->lost_a_process) {
			ledger->lost_a_process = true;
			tell(t->plan->listener, MESSAGE_WARNING,
			     "%s (PID %d) gained privileges, as setuid programs do, so the kernel "
			     "stopped sampling it and its children: run Kelvin as the user that it "
			     "becomes",
			     escapee->status.name, escapee->pid);
		}
	}
	t->escapees.count = kept;
}

static void take_exit(struct perf_tracker *t, const struct ring_record *record)
{
	struct live_thread *thread = tasks_thread(&t->recorder->tasks, record->tid);
	forget_sources(t, record->tid);
	if (!thread)
		return;
	if (t->plan->whole_system) {
		vec_push(&t->ended,
			 (struct ended_thread){record->tid, thread->account.id, record->time_ns});
		return;
	}
	if (record->pid == record->tid && thread->process->account.threads.count == 1)
		check_for_escape(t, thread);
	tasks_exit(&t->recorder->tasks, thread, record->time_ns);
}

static void take_switch(struct perf_tracker *t, struct live_thread *thread,
			const struct ring_record *record)
{
	bool in = !(record->raw.misc & PERF_RECORD_MISC_SWITCH_OUT);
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
	if (record->ring->use == RING_SAMPLES) {
		t->lost_samples += count;
		t->recorder->ledger.is_losing = true;
	} else {
		// Any of them may have been a mapping.
		t->lost_records += count;
		t->must_reread_mappings = true;
	}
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
	struct live_thread *thread = thread_of(t, record);
	if (thread && type == PERF_RECORD_MMAP2)
		take_mapping(thread, record);
	else if (thread && type == PERF_RECORD_FORK)
		take_fork(t, thread, record);
	else if (thread && (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE))
		take_switch(t, thread, record);
}

void perf_tracker_take(struct perf_tracker *t, const struct ring_record *record)
{
	if (record->raw.type == PERF_RECORD_SAMPLE) {
		take_sample(t, record);
	} else if (record->raw.type == PERF_RECORD_LOST) {
		take_loss(t, record);
	} else if (record->raw.type == PERF_RECORD_THROTTLE) {
		t->throttles++;
		t->recorder->ledger.is_losing = true;
	} else if (record->ring->use == RING_TRACKING && !is_duplicate(t, record, ROLE_TRACKING)) {
		take_tracking(t, record);
	}
}

void perf_tracker_catch_up(struct perf_tracker *t, int64_t now_ns)
{
	struct tasks *tasks = &t->recorder->tasks;
	size_t kept = 0;
	vec_for_each(ended, &t->ended) {
		struct live_thread *thread = tasks_thread(tasks, ended->tid);
		if (now_ns - ended->time_ns < ENDING_NS)
			t->ended.items[kept++] = *ended;
		else if (thread && thread->account.id == ended->id)
			tasks_exit(tasks, thread, now_ns);
	}
	t->ended.count = kept;
	report_escapes(t, now_ns);
	tasks_write_names(tasks);

	if (!t->must_reread_mappings)
		return;
	t->must_reread_mappings = false;
	vec_for_each(process, &tasks->processes)
		tasks_reread_mappings(*process);
}
