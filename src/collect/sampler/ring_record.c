#include "collect/sampler/ring_record.h"

bool ring_record_peek(struct ring_record *record, const struct perf_event_attr *attr)
{
	const struct perf_event_header *header = perf_ring_peek(&record->ring->ring);
	if (!header)
		return false;
	record->raw = (struct perf_record){
		header->type,
		header->misc,
		{(const uint8_t *)(header + 1), header->size - sizeof(*header)}};
	struct perf_stamp stamp = perf_decode_stamp(attr, &record->raw);
	record->pid = (pid_t)stamp.pid;
	record->tid = (pid_t)stamp.tid;
	record->time_ns = (int64_t)stamp.time_ns;
	record->event_id = stamp.event_id;
	return true;
}

bool ring_record_decode(const struct ring_record *record, const struct perf_event_attr *attr,
			const struct unwind_arch *arch, struct raw_sample *sample)
{
	struct perf_sample decoded;
	if (!perf_decode_sample(attr, &record->raw, &decoded))
		return false;
	struct reader kernel = perf_sample_chain(&decoded, PERF_CONTEXT_KERNEL);
	*sample = (struct raw_sample){record->time_ns,
				      (int64_t)decoded.period,
				      (uint32_t)record->ring->cpu,
				      (const void *)kernel.next, // a ring's records are aligned
				      kernel.left / sizeof(uint64_t),
				      .chain = perf_sample_chain(&decoded, PERF_CONTEXT_USER)};
	perf_sample_registers(&decoded, arch, &sample->regs);
	sample->stack = (struct stack_memory){sample->regs.values[arch->sp], decoded.stack};
	return true;
}

// The address is that of the event, but the other registers are of a moment later. Unless the walk
// shows that they still fit, only the innermost frame is kept.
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

void ring_record_unwind(const struct ring_record *record, const struct perf_event_attr *attr,
			struct raw_sample *sample, struct recorder *recorder,
			struct live_thread *thread)
{
	if (attr->precise_ip && record_mode(&record->raw) == PERF_RECORD_MISC_USER &&
	    sample->regs.known)
		record_precise(recorder, thread, sample);
	else
		recorder_sample(recorder, thread, sample);
}
