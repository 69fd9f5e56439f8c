#include "collect/sampler/ring_record.h"

const struct perf_event_attr *record_layouts_find(const struct record_layouts *layouts,
						  uint64_t event_id)
{
	const struct event_counter *counter = perf_counters_find(layouts->counters, event_id);
	return counter ? &counter->attr : &layouts->timer;
}

bool record_layouts_measure(const struct record_layouts *layouts, const struct perf_sample *sample)
{
	return sample->attributes != &layouts->timer || sample->period != EACH_SWITCH;
}

static void take_apart(const struct ring_record *record, const struct perf_sample *decoded,
		       const struct unwind_arch *arch, struct raw_sample *sample)
{
	struct reader kernel = perf_sample_chain(decoded, PERF_CONTEXT_KERNEL);
	*sample = (struct raw_sample){record->time_ns,
				      (int64_t)decoded->period,
				      (uint32_t)record->ring->cpu,
				      (const void *)kernel.next, // a ring's records are aligned
				      kernel.left / sizeof(uint64_t),
				      .chain = perf_sample_chain(decoded, PERF_CONTEXT_USER)};
	perf_sample_registers(decoded, arch, &sample->regs);
	sample->stack = (struct stack_memory){sample->regs.values[arch->sp], decoded->stack};
	sample->is_precise = decoded->attributes->precise_ip &&
			     decoded->mode == PERF_RECORD_MISC_USER && sample->regs.known;
	// The interrupt came later, and may have found it in the kernel.
	if (sample->is_precise)
		sample->kernel_pc_count = 0;
}

static bool decode_whole(const struct ring_record *record, const struct perf_event_attr *attr,
			 const struct unwind_arch *arch, struct raw_sample *sample)
{
	struct perf_sample decoded;
	if (!perf_decode_sample(attr, &record->raw, &decoded))
		return false;
	take_apart(record, &decoded, arch, sample);
	return true;
}

bool ring_record_decode(const struct ring_record *record, const struct perf_event_attr *attr,
			const struct unwind_arch *arch, struct raw_sample *sample)
{
	const struct early_sample *early = record->early;
	if (!early || early->walk.cut)
		return decode_whole(record, attr, arch, sample);
	// To clear the registers would add to the time that threads cannot share.
	sample->time_ns = record->time_ns;
	sample->period_ns = early->period_ns;
	sample->cpu = (uint32_t)record->ring->cpu;
	sample->kernel_pcs = early->kernel_pcs;
	sample->kernel_pc_count = early->kernel_pc_count;
	sample->regs.known = 0;
	sample->stack = (struct stack_memory){0};
	sample->chain = (struct reader){0};
	sample->event = 0;
	sample->is_precise = false;
	return true;
}

void ring_record_unwind(const struct ring_record *record, const struct perf_event_attr *attr,
			struct raw_sample *sample, struct recorder *recorder,
			struct live_thread *thread)
{
	sample->period_ns *= record->weight;
	if (!record->early) {
		recorder_sample(recorder, thread, sample);
		return;
	}
	struct raw_sample whole;
	if (recorder_add_early(recorder, thread, sample, &record->early->walk) ||
	    !decode_whole(record, attr, recorder->walker.arch, &whole))
		return;
	whole.period_ns = sample->period_ns;
	whole.event = sample->event;
	recorder_sample(recorder, thread, &whole);
}

bool ring_record_walk_early(const struct ring_record *record, const struct record_layouts *layouts,
			    struct recorder *recorder, struct walker *walker, struct walk *walk,
			    struct early_sample *early)
{
	struct perf_sample decoded;
	if (record->raw.type != PERF_RECORD_SAMPLE ||
	    !perf_decode_sample(record_layouts_find(layouts, record->event_id), &record->raw,
				&decoded) ||
	    !record_layouts_measure(layouts, &decoded))
		return false;
	struct raw_sample sample;
	take_apart(record, &decoded, walker->arch, &sample);
	*early = (struct early_sample){
		{0}, sample.period_ns, sample.kernel_pcs, sample.kernel_pc_count};
	recorder_walk_early(recorder, walker, walk, record->pid, &sample, &early->walk);
	return early->walk.space_version;
}
