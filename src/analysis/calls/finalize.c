// Keeps the latest count of each function in each process.
#include "finalize/analysis.h"

static void take_record(void *count_by_place, struct intake *intake,
			const struct trace_record *record)
{
	struct profile *profile = intake->profile;
	const struct trace_call_count *taken = &record->call_count;
	uint32_t frame = record->kind == TRACE_CALL_COUNT
				 ? intake_frame_at(intake, taken->module, taken->offset)
				 : NO_INDEX;
	if (frame == NO_INDEX)
		return;
	struct call_count count = {intake_process(intake, taken->process), frame, taken->count,
				   profile_text(profile, taken->why_not)};
	uint32_t index = vec_intern(&profile->call_counts, count_by_place,
				    map_pair(count.process, frame), count);
	profile->call_counts.items[index] = count;
}

static void forget_places(void *count_by_place)
{
	map_deinit(count_by_place);
}

static void merge_counts(struct profile *job, const struct profile *rank,
			 const struct renumbering *to)
{
	vec_for_each(calls, &rank->call_counts)
		vec_push(&job->call_counts,
			 (struct call_count){to->processes + calls->process,
					     to->frames[calls->frame], calls->count,
					     profile_text(job, calls->why_not)});
}

const struct analysis_finalization calls_finalization = {
	.state_bytes = sizeof(struct map),
	.take = take_record,
	.deinit = forget_places,
	.merge = merge_counts,
};
