// Takes out of a region's imbalance what comes of its threads waiting for a CPU. The library counts
// from each phase's longest work down to the mean, by the clock.
#include "analysis/waits/finalize/episodes.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"

static int compare_works(const void *left, const void *right)
{
	const struct region_work *a = left, *b = right;
	return COMPARE(a->run, b->run) ?: COMPARE(a->phase, b->phase);
}

// `earlier_ns` has, for each preemption, the length of all that are before it in the layer. Those
// include other threads', so only the difference of two answers means anything.
static uint64_t preempted_by(const struct layer *layer, const uint64_t *earlier_ns, uint32_t thread,
			     uint64_t time_ns)
{
	struct owned_stretches own = layer_stretches_of(layer, thread);
	if (!own.count)
		return 0;
	size_t begun = vec_count_at_most(&own, begin_ns, time_ns);
	uint64_t end_ns = begun ? own.items[begun - 1].end_ns : 0;
	return earlier_ns[own.items + begun - layer->stretches.items] -
	       (end_ns - MIN(end_ns, time_ns));
}

// What the time without a CPU added to the imbalance of a phase; less than 0 if it hid some.
static double distortion_of(const struct episodes *e, const uint64_t *earlier_ns,
			    const struct region_work *first, const struct region_work *end)
{
	uint64_t longest_ns = 0, longest_net_ns = 0;
	double mean_preempted_ns = 0;
	for (const struct region_work *work = first; work < end; work++) {
		uint64_t length_ns = work->end_ns - work->begin_ns;
		uint64_t preempted_ns =
			preempted_by(&e->preemptions, earlier_ns, work->thread, work->end_ns) -
			preempted_by(&e->preemptions, earlier_ns, work->thread, work->begin_ns);
		longest_ns = MAX(longest_ns, length_ns);
		longest_net_ns = MAX(longest_net_ns, length_ns - preempted_ns);
		mean_preempted_ns += (double)preempted_ns /
				     e->intake->stamper.team_of_span.items[first->run - 1];
	}
	return (double)(longest_ns - longest_net_ns) - mean_preempted_ns;
}

static void take_off(struct span *run, double distortion_ns)
{
	if (run->value == SPAN_UNKNOWN_NS)
		return;
	run->value = (uint64_t)CLAMP((double)run->value - distortion_ns, 0, (double)run->length_ns);
	run->gain_ns = MAX(run->gain_ns, run->value);
}

void correct_imbalance(struct episodes *e)
{
	if (!e->works.count)
		return;
	const struct stretch *preemptions = e->preemptions.stretches.items;
	size_t count = e->preemptions.stretches.count;
	scoped_free uint64_t *earlier_ns = xcalloc(count + 1, sizeof(*earlier_ns));
	for (size_t i = 0; i < count; i++)
		earlier_ns[i + 1] = earlier_ns[i] + preemptions[i].end_ns - preemptions[i].begin_ns;
	vec_for_each(work, &e->works)
		work->run =
			layer_at(&e->intake->stamper.regions, work->thread, work->begin_ns, NULL);
	vec_sort_stable(&e->works, compare_works);

	double distortion_ns = 0;
	const struct region_work *last = &vec_last(&e->works);
	for (const struct region_work *first = e->works.items, *end = first; first <= last;
	     first = end) {
		while (end <= last && !compare_works(first, end))
			end++;
		if (!first->run)
			continue;
		distortion_ns += distortion_of(e, earlier_ns, first, end);
		if (end <= last && end->run == first->run)
			continue;
		take_off(&e->profile->spans.items[first->run - 1], distortion_ns);
		distortion_ns = 0;
	}
}
