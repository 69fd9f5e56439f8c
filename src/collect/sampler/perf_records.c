#include "collect/sampler/perf_records.h"

#include "base/macros.h"
#include "collect/os/cpu.h"

#include <sys/sysmacros.h>

#define ENDING_NS (200 * NS_PER_MS)

// Leads a sample, and ends every other record.
struct origin {
	int32_t pid, tid;
	int64_t time_ns;
	uint64_t event_id; // of the event that the collector opened, for one that was inherited
};

struct record {
	const struct perf_event_header *header;
	const struct cpu_ring *ring;
	struct origin origin;
	struct reader body;
};

void perf_decoder_deinit(struct perf_decoder *d)
{
	map_deinit(&d->source_by_thread);
	map_deinit(&d->thread_by_cpu);
	vec_deinit(&d->ended);
	vec_deinit(&d->escapees);
}

static struct record split_record(const struct perf_event_header *header)
{
	struct record record = {header,
				.body = reader_of(header + 1, header->size - sizeof(*header))};
	struct reader rest = record.body;
	if (header->type != PERF_RECORD_SAMPLE)
		record.body = reader_slice(&rest, rest.left - sizeof(record.origin));
	const uint8_t *origin = reader_take(&rest, sizeof(record.origin));
	if (origin)
		memcpy(&record.origin, origin, sizeof(record.origin));
	if (header->type == PERF_RECORD_SAMPLE)
		record.body = rest;
	return record;
}

int64_t perf_record_time(const struct perf_event_header *header)
{
	return split_record(header).origin.time_ns;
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

static bool is_duplicate(struct perf_decoder *d, const struct record *record, size_t role)
{
	uint32_t source = (uint32_t)record->origin.event_id % MAP_NONE;
	return is_attach(d->plan) &&
	       map_intern(&d->source_by_thread,
			  source_key(record->origin.tid, record->ring->cpu, role),
			  source) != source;
}

static void forget_sources(struct perf_decoder *d, pid_t tid)
{
	vec_for_each(ring, &d->events->rings) {
		for (size_t role = 0; role < EVENT_ROLES + d->counters->list.count; role++)
			map_remove(&d->source_by_thread, source_key(tid, ring->cpu, role));
	}
}

static bool is_followed(const struct perf_decoder *d, pid_t pid)
{
	return pid > 0 && (d->plan->follow_children || d->plan->whole_system ||
			   pids_contain(&d->plan->roots, pid));
}

// NULL for the idle thread, and those of other PID namespaces.
static struct live_thread *thread_of(struct perf_decoder *d, const struct record *record)
{
	struct tasks *tasks = &d->recorder->tasks;
	const struct origin *origin = &record->origin;
	if (origin->tid == -1) // it has given its number back, but is still on the CPU
		return tasks_thread(tasks,
				    (pid_t)map_get(&d->thread_by_cpu, (uint64_t)record->ring->cpu));
	if (!is_followed(d, origin->pid))
		return NULL;
	return tasks_adopt(tasks, origin->pid, origin->tid, !d->plan->whole_system,
			   origin->time_ns);
}

// The record of a switch follows its sample at once, in the CPU's other ring.
static bool is_preemption_next(const struct perf_decoder *d, const struct cpu_ring *ring)
{
	size_t tracking = (size_t)(ring - d->events->rings.items) - RING_SAMPLES + RING_TRACKING;
	const struct perf_event_header *next =
		perf_ring_peek(&d->events->rings.items[tracking].ring);
	return next &&
	       (next->type == PERF_RECORD_SWITCH || next->type == PERF_RECORD_SWITCH_CPU_WIDE) &&
	       next->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

static enum event_role role_of_period(const struct perf_decoder *d, int64_t period)
{
	if (period == EACH_SWITCH)
		return ROLE_SWITCH;
	return period == d->plan->interval_ns ? ROLE_STEADY : ROLE_BURST;
}

static void record_precise(struct recorder *r, struct live_thread *thread,
			   struct raw_sample *sample)
{
	sample->kernel_pc_count = 0; // the interrupt came later, and may have found it there
	struct code_space space = tasks_code_of(thread->process);
	enum walk_end end = recorder_walk(r, thread->process, sample);
	if (!walk_fits_precise(&r->walker, &space, &r->walk, end, r->walk.frames.items[0].pc)) {
		r->walk.frames.count = 1;
		end = WALK_BAD_FRAME;
	}
	recorder_add_walked(r, thread, sample, end);
}

static void decode_sample(struct perf_decoder *d, struct record *record)
{
	struct reader *in = &record->body;
	struct counter *counter = perf_counters_find(d->counters, record->origin.event_id);
	struct raw_sample sample = {record->origin.time_ns,
				    (int64_t)(counter ? counter->planned->period : reader_le64(in)),
				    (uint32_t)record->ring->cpu,
				    .event = counter ? counter->id : 0};
	size_t chain_length = (uint32_t)reader_le64(in);
	const uint64_t *chain = (const void *)reader_take(in, chain_length * sizeof(uint64_t));
	if (chain && chain_length && chain[0] == PERF_CONTEXT_KERNEL) {
		sample.kernel_pcs = chain + 1;
		while (sample.kernel_pc_count < chain_length - 1 &&
		       sample.kernel_pcs[sample.kernel_pc_count] < PERF_CONTEXT_MAX)
			sample.kernel_pc_count++;
	}
	uint64_t abi = reader_le64(in);
	if (abi != PERF_SAMPLE_REGS_ABI_NONE)
		cpu_read_sampled_registers(in, &sample.regs);
	sample.is_foreign = abi == PERF_SAMPLE_REGS_ABI_32;
	struct reader copy = reader_slice(in, reader_le64(in));
	size_t copied = copy.left ? reader_le64(in) : 0;
	sample.stack = (struct stack_memory){sample.regs.values[d->recorder->walker.arch->sp],
					     {copy.next, MIN(copied, copy.left)}};

	size_t role = counter ? EVENT_ROLES + (size_t)(counter - d->counters->list.items)
			      : role_of_period(d, sample.period_ns);
	bool is_stale = d->timer_stopped_ns && role == d->stopped_timer &&
			sample.time_ns > d->timer_stopped_ns;
	if (in->overrun || is_stale || is_duplicate(d, record, role))
		return;
	struct live_thread *thread = thread_of(d, record);
	if (!thread)
		return;
	tasks_write_name(thread);
	if (counter)
		counter->sampled += counter->planned->period;
	// One that was running when it was first seen has no record of being switched in.
	recorder_switch(d->recorder, thread, RUN_RUNNING, sample.time_ns);
	uint16_t mode = record->header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (counter && counter->attr.precise_ip && mode == PERF_RECORD_MISC_USER &&
	    sample.regs.known)
		record_precise(d->recorder, thread, &sample);
	else if (role != ROLE_SWITCH)
		recorder_sample(d->recorder, thread, &sample);
	else if (!is_preemption_next(d, record->ring))
		wait_switch_see(d->recorder, thread, &sample);
}

static void decode_mapping(struct live_thread *thread, struct record *record)
{
	struct reader *in = &record->body;
	struct mapping_event mapping;
	reader_le64(in); // pid and tid
	mapping.start = reader_le64(in);
	mapping.end = mapping.start + reader_le64(in);
	mapping.offset = reader_le64(in);
	uint32_t major = reader_le32(in);
	mapping.device = makedev(major, reader_le32(in));
	mapping.inode = reader_le64(in);
	reader_take(in, 2 * sizeof(uint64_t)); // the inode's generation, protection and flags
	mapping.path = reader_string(in);
	if (!in->overrun)
		tasks_map(thread, &mapping, record->origin.time_ns);
}

static void decode_name(struct perf_decoder *d, struct record *record)
{
	struct tasks *tasks = &d->recorder->tasks;
	pid_t pid = (pid_t)reader_le32(&record->body), tid = (pid_t)reader_le32(&record->body);
	const char *name = reader_string(&record->body);
	struct live_thread *thread = tasks_thread(tasks, tid);
	if (record->header->misc & PERF_RECORD_MISC_COMM_EXEC && is_followed(d, pid)) {
		tasks_exec(tasks, pid, name, record->origin.time_ns);
		recorder_switch(d->recorder, tasks_thread(tasks, pid), RUN_RUNNING,
				record->origin.time_ns);
	} else if (thread) {
		tasks_rename_at(thread, name, record->origin.time_ns);
	}
}

static void decode_fork(struct perf_decoder *d, struct live_thread *parent, struct record *record)
{
	pid_t pid = (pid_t)reader_le32(&record->body);
	reader_le32(&record->body); // the parent's
	pid_t tid = (pid_t)reader_le32(&record->body);
	struct tasks *tasks = &d->recorder->tasks;
	vec_for_each(escapee, &d->escapees)
		escapee->is_successor |= escapee->pid == tid;
	if (!is_followed(d, pid))
		return;
	tasks_fork(tasks, parent, pid, tid, record->origin.time_ns);
	struct live_thread *child = tasks_thread(tasks, tid);
	if (child->known_since_ns == record->origin.time_ns)
		recorder_switch(d->recorder, child, RUN_PREEMPTED, record->origin.time_ns);
}

// The kernel also reports an exit when it takes the events from a program that gains privileges.
static void check_for_escape(struct perf_decoder *d, struct live_thread *thread)
{
	struct escapee escapee = {thread->tid};
	thread->process->account.has_escaped =
		procfs_status(thread->tid, thread->tid, &escapee.status) &&
		!escapee.status.is_exiting && !tasks_is_successor(thread, &escapee.status);
	escapee.seen_ns = monotonic_ns();
	if (thread->process->account.has_escaped)
		vec_push(&d->escapees, escapee);
}

static void report_escapes(struct perf_decoder *d, int64_t now_ns)
{
	struct ledger *ledger = &d->recorder->ledger;
	size_t kept = 0;
	vec_for_each(escapee, &d->escapees) {
		if (escapee->seen_ns > now_ns) {
			d->escapees.items[kept++] = *escapee;
		} else if (!escapee->is_successor && !ledger->lost_a_process) {
			ledger->lost_a_process = true;
			tell(d->plan->listener, MESSAGE_WARNING,
			     "%s (PID %d) gained privileges, as setuid programs do, so the kernel "
			     "stopped sampling it and its children: run Kelvin as the user that it "
			     "becomes",
			     escapee->status.name, escapee->pid);
		}
	}
	d->escapees.count = kept;
}

static void decode_exit(struct perf_decoder *d, const struct record *record)
{
	const struct origin *origin = &record->origin;
	struct live_thread *thread = tasks_thread(&d->recorder->tasks, origin->tid);
	forget_sources(d, origin->tid);
	if (!thread)
		return;
	if (d->plan->whole_system) {
		vec_push(&d->ended,
			 (struct ended_thread){origin->tid, thread->account.id, origin->time_ns});
		return;
	}
	if (origin->pid == origin->tid && thread->process->account.threads.count == 1)
		check_for_escape(d, thread);
	tasks_exit(&d->recorder->tasks, thread, origin->time_ns);
}

static void decode_switch(struct perf_decoder *d, struct live_thread *thread,
			  const struct record *record)
{
	bool in = !(record->header->misc & PERF_RECORD_MISC_SWITCH_OUT);
	thread->account.cpu = (uint32_t)record->ring->cpu;
	if (d->plan->needs_switches)
		tasks_write_name(thread);
	if (d->plan->whole_system && in)
		map_put(&d->thread_by_cpu, thread->account.cpu, (uint32_t)thread->tid);
	else if (d->plan->whole_system)
		map_remove(&d->thread_by_cpu, thread->account.cpu);
	ledger_switch(&d->recorder->ledger, &thread->account, in, record->origin.time_ns);
	bool is_preempted = record->header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	recorder_switch(d->recorder, thread,
			in	       ? RUN_RUNNING
			: is_preempted ? RUN_PREEMPTED
				       : RUN_BLOCKED,
			record->origin.time_ns);
}

static void decode_loss(struct perf_decoder *d, struct record *record)
{
	reader_le64(&record->body); // the event's id
	uint64_t count = reader_le64(&record->body);
	if (record->ring->use == RING_SAMPLES) {
		d->lost_samples += count;
		d->recorder->ledger.is_losing = true;
	} else {
		d->lost_records += count;
		d->must_reread_mappings = true;
	}
}

static void decode_tracking(struct perf_decoder *d, struct record *record)
{
	uint32_t type = record->header->type;
	if (type == PERF_RECORD_COMM) {
		decode_name(d, record);
		return;
	}
	if (type == PERF_RECORD_EXIT) {
		decode_exit(d, record);
		return;
	}
	struct live_thread *thread = thread_of(d, record);
	if (thread && type == PERF_RECORD_MMAP2)
		decode_mapping(thread, record);
	else if (thread && type == PERF_RECORD_FORK)
		decode_fork(d, thread, record);
	else if (thread && (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE))
		decode_switch(d, thread, record);
}

void perf_decode(struct perf_decoder *d, const struct cpu_ring *ring,
		 const struct perf_event_header *header)
{
	struct record record = split_record(header);
	record.ring = ring;
	if (header->type == PERF_RECORD_SAMPLE) {
		decode_sample(d, &record);
	} else if (header->type == PERF_RECORD_LOST) {
		decode_loss(d, &record);
	} else if (header->type == PERF_RECORD_THROTTLE) {
		d->throttles++;
		d->recorder->ledger.is_losing = true;
	} else if (ring->use == RING_TRACKING && !is_duplicate(d, &record, ROLE_TRACKING)) {
		decode_tracking(d, &record);
	}
}

void perf_decoder_catch_up(struct perf_decoder *d, int64_t now_ns)
{
	struct tasks *tasks = &d->recorder->tasks;
	size_t kept = 0;
	vec_for_each(ended, &d->ended) {
		struct live_thread *thread = tasks_thread(tasks, ended->tid);
		if (now_ns - ended->time_ns < ENDING_NS)
			d->ended.items[kept++] = *ended;
		else if (thread && thread->account.id == ended->id)
			tasks_exit(tasks, thread, now_ns);
	}
	d->ended.count = kept;
	report_escapes(d, now_ns);
	tasks_write_names(tasks);

	if (!d->must_reread_mappings)
		return;
	d->must_reread_mappings = false;
	vec_for_each(process, &tasks->processes)
		tasks_reread_mappings(*process);
}
