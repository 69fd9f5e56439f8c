#include "present/export/flame_chart.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "query/names.h"
#include "query/origins.h"
#include "query/sites.h"
#include "query/tally.h"

struct open_slice {
	uint32_t site;
	uint64_t begin_ns;
};

struct chart {
	VEC(struct open_slice) open; // the outermost first
	uint32_t stack;
	uint64_t end_ns;
};

struct painter {
	struct trace_events *events;
	const struct query *query;
	struct view *view;
	struct grouping of_code;
	struct sites sites;
	struct origins *origins;
	size_t next_interval;
	VEC(struct chart) of_track;
	VEC(uint32_t) path; // of sites, the innermost first
};

static void painter_deinit(struct painter *p)
{
	sites_deinit(&p->sites);
	origins_deinit(p->origins);
	free(p->origins);
	vec_for_each(chart, &p->of_track)
		vec_deinit(&chart->open);
	vec_deinit(&p->of_track);
	vec_deinit(&p->path);
}

// Readers parse fractions of a microsecond inexactly, which could part ends that coincide.
static uint64_t rounded(uint64_t ns)
{
	return (ns + NS_PER_US / 2) / NS_PER_US * NS_PER_US;
}

// Of slices that begin and end together, readers take the first for the outer.
static void close_slices(struct painter *p, uint32_t track, size_t kept)
{
	struct chart *chart = &p->of_track.items[track];
	for (size_t depth = kept; depth < chart->open.count; depth++) {
		struct open_slice slice = chart->open.items[depth];
		struct point point = {p->sites.list.items[slice.site].site};
		uint64_t begin_ns = rounded(slice.begin_ns), end_ns = rounded(chart->end_ns);
		if (begin_ns < end_ns)
			event_slice(p->events,
				    (struct trace_event_head){
					    .track = track,
					    .category = "sample",
					    .name = grouping_label(&p->of_code, p->view, &point),
					    .time_ns = begin_ns},
				    end_ns - begin_ns);
	}
	chart->open.count = kept;
}

static void find_path(struct painter *p, uint32_t stack)
{
	uint32_t leaf = sites_leaf(&p->sites, stack);
	p->path.count = 0;
	if (leaf != p->sites.innermost_of_stack[stack])
		vec_push(&p->path, leaf);
	for (; stack != STACK_ROOT; stack = p->view->profile->stacks.items[stack].parent) {
		struct site_span added = sites_added_by(&p->sites, stack);
		for (uint32_t i = 0; i < added.count; i++)
			vec_push(&p->path, added.first + i);
	}
}

static void change_stack(struct painter *p, uint32_t track, uint32_t stack)
{
	struct chart *chart = &p->of_track.items[track];
	const struct known_site *known = p->sites.list.items;
	find_path(p, stack);
	size_t shared = 0;
	for (; shared < chart->open.count && p->path.count &&
	       known[chart->open.items[shared].site].place == known[vec_last(&p->path)].place;
	     shared++)
		p->path.count--;
	close_slices(p, track, shared);
	while (p->path.count)
		vec_push(&chart->open,
			 (struct open_slice){p->path.items[--p->path.count], chart->end_ns});
	chart->stack = stack;
}

// A sample is drawn as long as it weighs, so that slices add up to the CPU time. It ends at about
// its own time, and joins the one before it unless the thread was clearly away between them.
static void paint_sample(struct painter *p, const struct sample *sample)
{
	uint32_t track = thread_track(p->events, sample->thread,
				      sample->kind == SAMPLE_NOT_SAMPLED ? TRACK_OF_UNSAMPLED
									 : TRACK_OF_STACKS);
	vec_resize(&p->of_track, p->events->tracks.count);
	struct chart *chart = &p->of_track.items[track];
	uint64_t begin_ns = sample->time_ns - MIN(sample->time_ns, sample->weight_ns);
	if (!chart->open.count || begin_ns > chart->end_ns + sample->weight_ns / 2) {
		close_slices(p, track, 0);
		chart->end_ns = begin_ns;
	}
	if (!chart->open.count || chart->stack != sample->stack)
		change_stack(p, track, sample->stack);
	chart->end_ns += sample->weight_ns;
}

// A piece of a wait weighs less than it lasts if the program paused meanwhile, but never more.
static void paint_wait(struct painter *p, const struct sample *wait)
{
	const char *name =
		wait->kind == SAMPLE_PREEMPTED ? "[Preempted]" : object_name(p->view, wait->object);
	event_slice(p->events,
		    (struct trace_event_head){
			    .track = thread_track(p->events, wait->thread, TRACK_OF_WAITS),
			    .category = wait->kind == SAMPLE_PREEMPTED ? "preempted" : "wait",
			    .name = name,
			    .time_ns = MAX(wait->time_ns, p->query->filters.begin_ns)},
		    wait->weight_ns);
}

static void paint_row(struct painter *p, struct sample row)
{
	uint64_t kind = row.kind;
	struct origin origin = {
		row.thread, row.cpu,
		row.kind,   mark_at(p->view->profile, &p->next_interval, row.time_ns),
		row.task,   row.frame,
		row.region, row.object};
	row.stack = sampled_stack(row.stack);
	if (row.kind == SAMPLE_BLAME ||
	    !clip_row(&p->query->filters, row.time_ns, row.concurrency, &row.weight_ns, &kind) ||
	    !p->sites.list.items[sites_leaf(&p->sites, row.stack)].is_kept ||
	    origins_find(p->origins, origin) == NO_INDEX)
		return;
	(sample_is_cpu_time(row.kind) ? paint_sample : paint_wait)(p, &row);
}

struct error *write_flame_charts(struct trace_events *events, const struct query *query,
				 struct view *view)
{
	scoped(painter) struct painter p = {events, query, view,
					    grouping_part(&query->grouping, true),
					    .origins = xmalloc(sizeof(struct origins))};
	origins_init(p.origins, query, view);
	TRY(sites_init(&p.sites, query, view));
	scoped_free struct sample_rows *rows = xmalloc(sizeof(*rows));
	for (size_t chunk = 0; chunk < view->profile->samples.chunks.count && !ferror(events->out);
	     chunk++) {
		TRY(profile_decode_samples(view->profile, chunk, ~0U, rows));
		for (size_t row = 0; row < rows->count; row++)
			paint_row(&p, sample_at(rows, row));
	}
	for (uint32_t track = 0; track < p.of_track.count; track++)
		close_slices(&p, track, 0);
	return NULL;
}
