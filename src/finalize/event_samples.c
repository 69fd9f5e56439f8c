#include "finalize/event_samples.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "store/result/events.h"

struct event_share {
	struct sample_table samples;
	uint64_t sample_count, weight;
};

static uint64_t scaled(const struct event *event, uint64_t count)
{
	double coverage = event_coverage(event);
	return coverage < 1 && coverage > 0
		       ? (uint64_t)MIN((double)count / coverage + 0.5, (double)INT64_MAX)
		       : count;
}

static struct error *deal_samples(struct profile *profile, struct event_share *shares)
{
	scoped(sample_table) struct sample_table mixed = profile->samples;
	const struct profile as_read = *profile;
	profile->samples = (struct sample_table){0};
	scoped_free struct sample_rows *rows = xmalloc(sizeof(*rows));
	for (size_t chunk = 0; chunk < mixed.chunks.count; chunk++) {
		TRY(profile_decode_samples(&as_read, chunk, ~0U, rows));
		for (size_t row = 0; row < rows->count; row++) {
			struct sample sample = sample_at(rows, row);
			if (!sample.event) {
				samples_append(&profile->samples, sample);
				continue;
			}
			struct event_share *share = &shares[sample.event - 1];
			sample.weight_ns =
				scaled(&profile->events.items[sample.event - 1], sample.weight_ns);
			sample.event = 0;
			share->sample_count += sample_is_counted(sample.kind);
			share->weight += sample.weight_ns;
			samples_append(&share->samples, sample);
		}
	}
	samples_finish(&profile->samples);
	return NULL;
}

static void settle_event(struct profile *profile, struct event *event, struct event_share *share)
{
	// Samples were dropped where the program paused itself, but the counter ran on.
	if (share->sample_count < event->sample_count)
		event->flags &= ~(uint32_t)EVENT_HAS_COUNT;
	event->count = event->flags & EVENT_HAS_COUNT ? scaled(event, event->count) : share->weight;
	event->sample_count = share->sample_count;
	samples_finish(&share->samples);
	event->first_chunk = (uint32_t)profile->event_chunks.count;
	event->chunk_count = (uint32_t)share->samples.chunks.count;
	vec_for_each(chunk, &share->samples.chunks)
		vec_push(&profile->event_chunks, *chunk);
	share->samples.chunks.count = 0;
	sample_table_deinit(&share->samples);
}

struct error *separate_event_samples(struct profile *profile)
{
	if (!profile->events.count)
		return NULL;
	scoped_free struct event_share *shares = xcalloc(profile->events.count, sizeof(*shares));
	struct error *err = deal_samples(profile, shares);
	for (size_t i = 0; i < profile->events.count; i++)
		settle_event(profile, &profile->events.items[i], &shares[i]);
	return err;
}
