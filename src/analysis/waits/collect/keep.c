#include "analysis/waits/collect/keep.h"

#include "base/cleanup.h"

static void keep_place(struct waits *w, const struct wait_place *place, struct map *held_objects)
{
	trace_keep(w->recorder->trace, TRACE_STACK, place->stack);
	map_put(held_objects, place->object, 0);
	if (place->site)
		w->sites.items[place->site - 1].is_recent = true;
}

// A site that is no longer in use may have frames that are about to be given to other code.
static void forget_sites(struct waits *w)
{
	scoped_free uint32_t *moved = xcalloc(w->sites.count + 1, sizeof(*moved));
	uint32_t kept = 0;
	map_deinit(&w->site_by_frames);
	for (size_t i = 0; i < w->sites.count; i++) {
		struct wait_site site = w->sites.items[i];
		if (!site.is_recent)
			continue;
		if (site.was_met)
			map_put(&w->site_by_frames, site.key, kept);
		site.is_recent = site.was_met = false;
		w->sites.items[kept++] = site;
		moved[i + 1] = kept;
	}
	w->sites.count = kept;
	vec_for_each(thread, &w->recorder->tasks.threads) {
		struct off_cpu *off_cpu = &waits_of(*thread)->off_cpu;
		off_cpu->place.site = moved[off_cpu->place.site];
		off_cpu->peeked.site = moved[off_cpu->peeked.site];
	}
}

void waits_keep(void *waits, const struct sweep *sweep)
{
	struct waits *w = waits;
	scoped(map) struct map held_objects = {0};
	vec_for_each(thread, &w->recorder->tasks.threads) {
		const struct off_cpu *off_cpu = &waits_of(*thread)->off_cpu;
		keep_place(w, &off_cpu->place, &held_objects);
		keep_place(w, &off_cpu->peeked, &held_objects);
	}
	if (sweep->forgets_frames) {
		forget_sites(w);
		w->owner_by_frame.count = 0;
		map_deinit(&w->holder_by_caller);
		map_deinit(&w->frame_by_call);
	}
	vec_for_each(site, &w->sites)
		map_put(&held_objects, site->object, 0);
	sync_objects_keep(&w->objects, &w->recorder->tasks, &held_objects, sweep);
}
