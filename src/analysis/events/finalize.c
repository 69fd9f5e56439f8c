#include "finalize/event_samples.h"

#include "base/macros.h"
#include "store/result/events.h"

struct event_sums {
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
	struct event_sums *sums = context;
	sums->weight += scaled(weight, sums->coverage);
	return scaled(weight, sums->coverage);
}

static uint64_t count_kind(void *context, uint64_t kind)
{
	((struct event_sums *)context)->sample_count += sample_is_counted(kind);
	return kind;
}

struct error *settle_events(struct profile *profile)
{
	vec_for_each(event, &profile->events) {
		struct sample_table *samples = &profile->streams.items[event->stream].samples;
		struct event_sums sums = {event_coverage(event)};
		TRY(samples_map_column(profile, samples, COLUMN_WEIGHT, scale_weight, &sums));
		TRY(samples_map_column(profile, samples, COLUMN_KIND, count_kind, &sums));
		// Samples were dropped where the program paused itself, but the counter ran on.
		if (sums.sample_count < event->sample_count)
			event->flags &= ~(uint32_t)EVENT_HAS_COUNT;
		event->count = event->flags & EVENT_HAS_COUNT ? scaled(event->count, sums.coverage)
							      : sums.weight;
		event->sample_count = sums.sample_count;
	}
	profile_declare_events(profile);
	return NULL;
}
