// Counts a woken thread as ready to run from when it was woken. The collector could count it only
// from when it ran.
#include "analysis/waits/finalize/episodes.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"

struct ready_shift {
	uint64_t time_ns;
	int32_t ready, woken; // the woken are among the ready
};

typedef VEC(struct ready_shift) ready_shift_list;

// Goes through the collector's windows in their order.
struct recount {
	struct profile *profile;
	size_t next; // of the collector's parts
	struct concurrency window;
	struct map part_by_threads; // in the window
	VEC(struct concurrency) parts;
};

static void recount_deinit(struct recount *r)
{
	map_deinit(&r->part_by_threads);
	vec_deinit(&r->parts);
}

static uint64_t *length_with(struct recount *r, uint32_t threads)
{
	uint32_t part =
		vec_intern(&r->parts, &r->part_by_threads, threads,
			   (struct concurrency){r->window.begin_ns, r->window.end_ns, threads});
	return &r->parts.items[part].length_ns;
}

static bool enter_next_window(struct recount *r)
{
	const struct concurrency *parts = r->profile->concurrency.items;
	size_t count = r->profile->concurrency.count;
	if (r->next == count)
		return false;
	map_deinit(&r->part_by_threads);
	r->window = parts[r->next];
	for (; r->next < count && parts[r->next].begin_ns == r->window.begin_ns &&
	       parts[r->next].end_ns == r->window.end_ns;
	     r->next++)
		*length_with(r, parts[r->next].threads) += parts[r->next].length_ns;
	return true;
}

// Time is only moved between the parts of a window, so their sum stays as it was measured.
static void move_time(struct recount *r, const struct timeline *timeline, struct ready_shift from,
		      uint64_t end_ns)
{
	do {
		uint64_t begin_ns = MAX(from.time_ns, r->window.begin_ns);
		uint64_t until_ns = MIN(end_ns, r->window.end_ns);
		if (begin_ns >= until_ns)
			continue;
		uint64_t *counted_ns = length_with(r, (uint32_t)(from.ready - from.woken));
		uint64_t moved_ns =
			MIN(timeline_active_ns(timeline, begin_ns, until_ns), *counted_ns);
		*counted_ns -= moved_ns;
		*length_with(r, (uint32_t)from.ready) += moved_ns;
	} while (r->window.end_ns < end_ns && enter_next_window(r));
}

ORDER_BY(compare_shifts, struct ready_shift, time_ns)

static void add_stretch(ready_shift_list *shifts, struct ready_shift begin, uint64_t end_ns)
{
	vec_push(shifts, begin);
	vec_push(shifts, (struct ready_shift){end_ns, -begin.ready, -begin.woken});
}

static void gather_shifts(const struct episodes *e, ready_shift_list *shifts)
{
	vec_for_each(life, &e->intake->lives) {
		if (life->is_seen)
			add_stretch(shifts, (struct ready_shift){life->first_ns, 1}, life->last_ns);
	}
	vec_for_each(wait, &e->all) {
		if (wait->type == EPISODE_BLOCKED)
			add_stretch(shifts, (struct ready_shift){wait->begin_ns, -1}, wait->end_ns);
	}
	vec_for_each(woken, &e->woken)
		add_stretch(shifts, (struct ready_shift){woken->begin_ns, 0, 1}, woken->end_ns);
	vec_sort_stable(shifts, compare_shifts);
}

void count_woken_threads(struct episodes *e)
{
	if (!e->woken.count)
		return;
	scoped_vec ready_shift_list shifts = {0};
	gather_shifts(e, &shifts);
	scoped(recount) struct recount r = {e->profile};
	struct ready_shift now = {0};
	vec_for_each(next, &shifts) {
		if (now.woken > 0 && now.ready >= now.woken) {
			move_time(&r, &e->intake->timeline, now, next->time_ns);
			layer_add(&e->woken_counts, (struct stretch){now.time_ns, next->time_ns, 0,
								     (uint32_t)now.woken});
		}
		now = (struct ready_shift){next->time_ns, now.ready + next->ready,
					   now.woken + next->woken};
	}
	while (enter_next_window(&r))
		continue;
	layer_flatten(&e->woken_counts);
	e->profile->concurrency.count = 0;
	vec_for_each(part, &r.parts) {
		if (part->length_ns)
			vec_push(&e->profile->concurrency, *part);
	}
}
