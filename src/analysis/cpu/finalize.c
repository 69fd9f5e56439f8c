// The intake itself takes the samples of CPU time. This adds how many threads could run.
#include "analysis/cpu/effort.h"
#include "finalize/analysis.h"

static void take_record(void *state, struct intake *intake, const struct trace_record *record)
{
	(void)state;
	const struct trace_concurrency *taken = &record->concurrency;
	if (record->kind == TRACE_CONCURRENCY)
		vec_push(&intake->profile->concurrency,
			 (struct concurrency){intake_time(intake, taken->begin_ns),
					      intake_time(intake, taken->end_ns), taken->threads,
					      taken->length_ns});
}

// The collector's own pauses are in no window; those that it samples through are.
static void take_out_pauses(void *state, struct intake *intake)
{
	(void)state;
	vec_for_each(part, &intake->profile->concurrency) {
		uint64_t window_ns = part->end_ns - part->begin_ns;
		uint64_t active_ns =
			timeline_active_ns(&intake->timeline, part->begin_ns, part->end_ns);
		if (part->begin_ns < part->end_ns && active_ns < window_ns)
			part->length_ns = (uint64_t)((double)part->length_ns * (double)active_ns /
						     (double)window_ns);
	}
}

static struct error *note_period(struct profile *profile)
{
	profile->streams.items[STREAM_OF_CPU_TIME].period = info_number(profile, INFO_INTERVAL_NS);
	return NULL;
}

const struct analysis_finalization cpu_finalization = {
	.take = take_record,
	.add_spans = take_out_pauses,
	.mark_read_code = mark_code_judged_for_effort,
	.finish = note_period,
};
