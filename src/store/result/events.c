#include "store/result/events.h"

#include "base/cleanup.h"
#include "base/text.h"

bool event_is_sampled(const struct event *event)
{
	return event->period || event->sample_count || !(event->flags & EVENT_HAS_COUNT);
}

bool event_was_counted(const struct event *event)
{
	return event->running_ns || !event->enabled_ns;
}

double event_coverage(const struct event *event)
{
	return event->running_ns < event->enabled_ns
		       ? (double)event->running_ns / (double)event->enabled_ns
		       : 1;
}

const struct event *profile_event(const struct profile *profile, const char *name)
{
	vec_for_each(event, &profile->events) {
		if (names_equal(event->name, name))
			return event;
	}
	return NULL;
}

const struct event *profile_first_event(const struct profile *profile)
{
	const struct event *first = NULL;
	vec_for_each(event, &profile->events) {
		if (event->sample_count)
			return event;
		first = first || !event_is_sampled(event) ? first : event;
	}
	return first;
}

uint32_t profile_add_event_stream(struct profile *profile, const struct event *event)
{
	scoped_free char *sum = xasprintf(EVENT_COUNT_PREFIX "%s", event->name);
	return profile_add_stream(profile, &(struct stream){event->name, "", sum, event->name,
							    .unit = UNIT_OCCURRENCES,
							    .period = event->period});
}

void profile_declare_events(struct profile *profile)
{
	// Their streams are taken out, and then added again around the same samples.
	scoped_free struct sample_table *tables = xcalloc(profile->events.count, sizeof(*tables));
	bool is_of_event[MOST_STREAMS] = {0};
	for (size_t i = 0; i < profile->events.count; i++) {
		uint32_t stream = profile->events.items[i].stream;
		if (stream && !is_of_event[stream])
			tables[i] = profile->streams.items[stream].samples;
		is_of_event[stream] = stream != STREAM_OF_CPU_TIME;
	}
	size_t kept = 0;
	for (size_t i = 0; i < profile->streams.count; i++) {
		if (!is_of_event[i])
			profile->streams.items[kept++] = profile->streams.items[i];
	}
	profile->streams.count = kept;
	for (size_t i = 0; i < profile->events.count; i++) {
		struct event *event = &profile->events.items[i];
		bool has_stream = event_is_sampled(event) && profile->streams.count < MOST_STREAMS;
		event->stream = has_stream ? profile_add_event_stream(profile, event) : 0;
		if (has_stream)
			vec_last(&profile->streams).samples = tables[i];
		else
			sample_table_deinit(&tables[i]);
	}
	const struct event *first = profile_first_event(profile);
	if (first && (profile_info(profile, INFO_NO_CPU_TIME) ||
		      strcmp(profile_info(profile, INFO_ANALYSIS) ?: "", "runsa") == 0))
		profile->streams.items[first->stream].flags |= STREAM_IS_PURPOSE;
}
