#include "query/tally.h"

void add_tally_to(struct amounts *amounts, struct tally tally, enum lane lane, enum effort effort)
{
	uint64_t *of = amounts->of;
	if (lane <= LANE_OVER) {
		of[QUANTITY_CPU_NS] += tally.ns;
		of[QUANTITY_POOR_NS + lane] += tally.ns;
		of[QUANTITY_RECORDS] += tally.rows;
		if (effort != EFFORT_EFFECTIVE)
			of[effort == EFFORT_SPIN ? QUANTITY_SPIN_NS : QUANTITY_OVERHEAD_NS] +=
				tally.ns;
	} else if (lane == LANE_WAIT) {
		of[QUANTITY_WAIT_NS] += tally.ns;
		of[QUANTITY_WAITS] += tally.rows;
	} else {
		of[lane == LANE_BLAME ? QUANTITY_BLAME_NS : QUANTITY_PREEMPTED_NS] += tally.ns;
	}
}

void tallying_init(struct tallying *tallying, const struct profile *profile,
		   const struct filters *filters)
{
	*tallying = (struct tallying){profile, filters, profile_info(profile, INFO_RECORDS_WAITS),
				      usable_cpus(profile)};
	for (size_t threads = 0; threads < LISTED_LEVELS; threads++)
		tallying->lane_of_level[threads] = lane_of_level(threads, tallying->usable_cpus);
}

enum overlap chunk_overlap(const struct tallying *tallying, size_t index)
{
	const struct sample_chunk *chunk = &tallying->profile->samples.chunks.items[index];
	uint64_t begin_ns = tallying->filters->begin_ns;
	uint64_t end_ns = tallying->filters->end_ns ?: UINT64_MAX;
	uint64_t reach_ns =
		chunk->last_ns + (tallying->has_off_cpu_rows ? LONGEST_OFF_CPU_ROW_NS : 0);
	if (reach_ns < begin_ns || chunk->first_ns >= end_ns)
		return OVERLAP_NONE;
	return chunk->first_ns < begin_ns || reach_ns >= end_ns ? OVERLAP_PART : OVERLAP_WHOLE;
}

bool clip_row(const struct filters *filters, uint64_t time_ns, uint64_t threads,
	      uint64_t *weight_ns, uint64_t *kind)
{
	uint64_t end_ns = filters->end_ns ?: UINT64_MAX;
	uint64_t waiters = *kind == SAMPLE_BLAME ? threads : 1;
	if (sample_is_cpu_time(*kind) || !waiters)
		return time_ns >= filters->begin_ns && time_ns < end_ns;
	uint64_t from_ns = MAX(time_ns, filters->begin_ns),
		 to_ns = MIN(time_ns + *weight_ns / waiters, end_ns);
	*weight_ns = (to_ns - from_ns) * waiters;
	if (*kind == SAMPLE_WAIT && from_ns > time_ns)
		*kind = SAMPLE_WAIT_CONTINUED;
	return from_ns < to_ns;
}
