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

void ring_record_unwind(const struct ring_record *record, const struct perf_event_attr *attr,
			struct raw_sample *sample, struct recorder *recorder,
			struct live_thread *thread)
{
	sample->is_precise = attr->precise_ip &&
			     record_mode(&record->raw) == PERF_RECORD_MISC_USER &&
			     sample->regs.known;
	if (sample->is_precise)
		sample->kernel_pc_count =
			0; // the interrupt came later, and may have found it there
	recorder_sample(recorder, thread, sample);
}
