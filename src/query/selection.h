// A query's filters on code and origins, for what reads samples one at a time.
#pragma once

#include "query/origins.h"
#include "query/sites.h"

struct selection {
	struct sites sites;
	struct origins origins;
};

// Needs deinit even after an error.
static inline struct error *selection_init(struct selection *selection, const struct query *query,
					   struct view *view)
{
	origins_init(&selection->origins, query, view);
	return sites_init(&selection->sites, query, view);
}

static inline void selection_deinit(struct selection *selection)
{
	sites_deinit(&selection->sites);
	origins_deinit(&selection->origins);
}

// Samples must come in the order of their times.
static inline bool selection_keeps(struct selection *selection, const struct sample *sample)
{
	struct sites *sites = &selection->sites;
	uint32_t mark =
		mark_at(sites->view->profile, &selection->origins.next_interval, sample->time_ns);
	struct origin origin = {sample->thread, sample->cpu,   sample->kind,  mark,
				sample->task,	sample->frame, sample->region};
	memcpy(origin.labels, sample->labels, sizeof(origin.labels));
	return !selection->origins.query->filters.list.count ||
	       (sites->list.items[sites_leaf(sites, sampled_stack(sample->stack))].is_kept &&
		origins_find(&selection->origins, origin) != NO_INDEX);
}
