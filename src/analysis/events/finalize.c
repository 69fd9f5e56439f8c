// Gives each event a stream, and scales what it counted for its coverage.
#include "base/info_keys.h"
#include "base/macros.h"
#include "finalize/analysis.h"
#include "store/result/events.h"

static void take_record(void *event_by_id, struct intake *intake, const struct trace_record *record)
{
	struct profile *profile = intake->profile;
	const struct trace_event *taken = &record->event;
	if (record->kind != TRACE_EVENT)
		return;
	if (profile->events.count == MOST_EVENTS && map_get(event_by_id, taken->id) == MAP_NONE) {
		note_partial(profile, "events past the first %d are left out", MOST_EVENTS);
		return;
	}
	struct event event = {profile_text(profile, taken->name),
			      taken->period,
			      taken->precision,
			      taken->flags,
			      taken->count,
			      .enabled_ns = taken->enabled_ns,
			      .running_ns = taken->running_ns};
	uint32_t index = map_intern(event_by_id, taken->id, (uint32_t)profile->events.count);
	if (index == profile->events.count) {
		vec_push(&profile->events, event);
		map_put(&intake->stream_by_event, taken->id,
			profile_add_event_stream(profile, &event));
	}
	event.stream = map_get(&intake->stream_by_event, taken->id);
	profile->events.items[index] = event;
}

// Those of the trace, until settle_events counts the ones that were kept.
static void count_samples(void *state, struct intake *intake)
{
	(void)state;
	vec_for_each(event, &intake->profile->events) {
		event->sample_count = intake->counted_samples[event->stream];
		// The counter ran on where the collector left samples out.
		if (event->period && profile_info(intake->profile, INFO_PAUSED_EVENTS))
			event->flags &= ~(uint32_t)EVENT_HAS_COUNT;
	}
}

static void forget_ids(void *event_by_id)
{
	map_deinit(event_by_id);
}

static void merge_events(struct profile *job, const struct profile *rank,
			 const struct renumbering *to)
{
	for (size_t i = 0; i < rank->events.count; i++) {
		struct event event = rank->events.items[i];
		struct event *sum = (struct event *)profile_event(job, event.name);
		event.name = profile_text(job, event.name);
		event.stream = to->streams[event.stream];
		if (!sum) {
			if (job->events.count < MOST_EVENTS && event.stream != NO_INDEX)
				vec_push(&job->events, event);
			continue;
		}
		sum->flags &= event.flags | ~(uint32_t)EVENT_HAS_COUNT;
		sum->count += event.count;
		sum->sample_count += event.sample_count;
		sum->enabled_ns += event.enabled_ns;
		sum->running_ns += event.running_ns;
	}
}

struct event_totals {
	double coverage;
	uint64_t sample_count, weight;
};

static uint64_t scaled(uint64_t count, double coverage)
{
	return coverage < 1 && coverage > 0
		       ? (uint64_t)MIN((double)count / coverage + 0.5, (double)INT64_MAX)
		       : count;
}

static uint64_t scale_weight(void *context, uint64_t weight)
{
	struct event_totals *totals = context;
	totals->weight += scaled(weight, totals->coverage);
	return scaled(weight, totals->coverage);
}

static uint64_t count_kind(void *context, uint64_t kind)
{
	((struct event_totals *)context)->sample_count += sample_is_counted(kind);
	return kind;
}

static struct error *settle_events(struct profile *profile)
{
	vec_for_each(event, &profile->events) {
		struct sample_table *samples = &profile->streams.items[event->stream].samples;
		struct event_totals totals = {event_coverage(event)};
		TRY(samples_map_column(profile, samples, COLUMN_WEIGHT, scale_weight, &totals));
		TRY(samples_map_column(profile, samples, COLUMN_KIND, count_kind, &totals));
		// Samples were dropped where the program paused itself, but the counter ran on.
		if (totals.sample_count < event->sample_count)
			event->flags &= ~(uint32_t)EVENT_HAS_COUNT;
		event->count = event->flags & EVENT_HAS_COUNT
				       ? scaled(event->count, totals.coverage)
				       : totals.weight;
		event->sample_count = totals.sample_count;
	}
	profile_declare_events(profile);
	return NULL;
}

const struct analysis_finalization events_finalization = {
	.state_bytes = sizeof(struct map),
	.take = take_record,
	.add_samples = count_samples,
	.deinit = forget_ids,
	.merge = merge_events,
	.finish = settle_events,
};
