#include "store/result/events.h"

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

bool profile_is_about_events(const struct profile *profile)
{
	const char *analysis = profile_info(profile, INFO_ANALYSIS) ?: "";
	return profile_first_event(profile) &&
	       (profile_info(profile, INFO_NO_CPU_TIME) || strcmp(analysis, "runsa") == 0);
}

struct profile profile_of_event(const struct profile *profile, const struct event *event)
{
	struct profile borrowed = *profile;
	borrowed.samples = (struct sample_table){0};
	if (event->chunk_count)
		borrowed.samples.chunks.items = profile->event_chunks.items + event->first_chunk;
	borrowed.samples.chunks.count = event->chunk_count;
	borrowed.measure = event;
	return borrowed;
}
