#include "finalize/sample_runs.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "store/result/sample_reader.h"

// Each holds a decoded chunk. Two passes then merge a thousand runs.
enum { MOST_OPEN_RUNS = 32 };

void sample_runs_deinit(struct sample_runs *runs)
{
	vec_for_each(run, runs)
		sample_table_deinit(run);
	vec_deinit(runs);
}

static struct error *merge_some(const struct profile *profile, struct sample_table *runs,
				size_t count, const uint32_t *frame_numbers,
				struct sample_table *merged)
{
	scoped(sample_reader) struct sample_reader reader = {profile};
	for (size_t i = 0; i < count; i++)
		sample_reader_take(&reader, &runs[i]);
	for (struct sample sample; sample_reader_next(&reader, &sample);) {
		sample.frame = frame_numbers ? frame_numbers[sample.frame] : sample.frame;
		samples_append(merged, sample);
	}
	samples_finish(merged);
	return take_pointer(&reader.failure);
}

struct error *sample_runs_merge(struct sample_runs *runs, const uint32_t *frame_numbers,
				struct profile *profile)
{
	while (runs->count > MOST_OPEN_RUNS) {
		size_t kept = 0;
		// Each merged run takes the place of one that is used up.
		for (size_t first = 0; first < runs->count; first += MOST_OPEN_RUNS)
			TRY(merge_some(profile, &runs->items[first],
				       MIN(runs->count - first, (size_t)MOST_OPEN_RUNS), NULL,
				       &runs->items[kept++]));
		runs->count = kept;
	}
	return merge_some(profile, runs->items, runs->count, frame_numbers, mixed_samples(profile));
}
