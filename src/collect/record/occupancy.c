#include "collect/record/occupancy.h"

#include "base/macros.h"

#include <math.h>

// A slice of two intervals evens out the phases of the CPUs' timers.
enum { INTERVALS_PER_SLICE = 2, MOST_SLICES = 128 };

struct slices {
	int64_t begin_ns, end_ns;
	size_t count;
	double length_ns;
	double threads[MOST_SLICES];
};

static size_t slice_at(const struct slices *s, double offset_ns)
{
	return (size_t)CLAMP(offset_ns / s->length_ns, 0.0, (double)(s->count - 1));
}

// Returns the part of its time that lies before the window.
static double spread(struct slices *s, const struct trace_sample *sample)
{
	double to_ns = (double)(MIN((int64_t)sample->time_ns, s->end_ns) - s->begin_ns);
	double from_ns = to_ns - (double)sample->weight_ns;
	for (size_t i = slice_at(s, from_ns), last = slice_at(s, to_ns); i <= last; i++) {
		double start_ns = (double)i * s->length_ns;
		double overlap_ns = MIN(to_ns, start_ns + s->length_ns) - MAX(from_ns, start_ns);
		s->threads[i] += MAX(overlap_ns, 0.0) / s->length_ns;
	}
	return MAX(-from_ns, 0.0);
}

static int compare_doubles(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

// The level to which `amount` raises the lowest slices.
static double fill_level(const struct slices *s, double amount)
{
	double sorted[MOST_SLICES];
	memcpy(sorted, s->threads, sizeof(sorted));
	qsort(sorted, s->count, sizeof(*sorted), compare_doubles);
	size_t filled = 0;
	do
		amount += sorted[filled++];
	while (filled < s->count && amount / (double)filled > sorted[filled]);
	return amount / (double)filled;
}

static void fill(struct slices *s, double unplaced_ns, double most_threads)
{
	double amount = unplaced_ns / s->length_ns;
	for (size_t i = 0; i < s->count; i++) {
		amount += MAX(s->threads[i] - most_threads, 0.0);
		s->threads[i] = MIN(s->threads[i], most_threads);
	}
	double level = MIN(fill_level(s, MAX(amount, 0.0)), most_threads);
	for (size_t i = 0; i < s->count; i++)
		s->threads[i] = MAX(s->threads[i], level);
}

void occupancy_estimate(struct schedule *schedule, struct sample_queue *queue,
			struct occupancy_window window)
{
	struct slices s = {schedule->counted_until_ns, window.end_ns};
	int64_t window_ns = s.end_ns - s.begin_ns;
	if (!schedule->is_active || window_ns <= 0)
		return;
	s.count = (size_t)CLAMP(window_ns / (INTERVALS_PER_SLICE * window.interval_ns), 1,
				MOST_SLICES);
	s.length_ns = (double)window_ns / (double)s.count;

	sample_queue_apply_scalings(queue);
	struct queued_sample *end = queue->waiting.items + queue->waiting.count, *first = end;
	double unplaced_ns = (double)window.unplaced_ns;
	for (; first > queue->waiting.items && (int64_t)first[-1].sample.time_ns > s.begin_ns;
	     first--) {
		if (sample_is_counted(first[-1].sample.kind) && !first[-1].sample.event)
			unplaced_ns += spread(&s, &first[-1].sample);
	}
	fill(&s, unplaced_ns, window.most_threads);

	for (size_t i = 0; i < s.count; i++)
		schedule_add_estimate(schedule, s.threads[i],
				      s.begin_ns + window_ns * (int64_t)(i + 1) / (int64_t)s.count);
	for (struct queued_sample *entry = first; entry < end; entry++) {
		struct trace_sample *sample = &entry->sample;
		double middle_ns = (double)((int64_t)sample->time_ns - s.begin_ns) -
				   (double)sample->weight_ns / 2;
		sample->concurrency =
			sample_is_counted(sample->kind)
				? (uint32_t)MAX(lround(s.threads[slice_at(&s, middle_ns)]), 1)
				: schedule_recent_runnable(schedule);
	}
}
