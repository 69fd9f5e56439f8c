#include "present/export/flame_chart.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "query/names.h"
#include "query/selection.h"
#include "store/result/sample_reader.h"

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
	struct selection selection;
	VEC(uint64_t) sum_of_process; // by process and then by stream of the catalog
	VEC(struct chart) of_track;
	VEC(uint32_t) path; // of sites, the innermost first
};

static void painter_deinit(struct painter *p)
{
	selection_deinit(&p->selection);
	vec_deinit(&p->sum_of_process);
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
		struct point point = {p->selection.sites.list.items[slice.site].site};
		uint64_t begin_ns = rounded(slice.begin_ns), end_ns = rounded(chart->end_ns);
		if (begin_ns >= end_ns)
			continue;
		const char *name = grouping_label(&p->of_code, p->view, &point);
		event_slice(p->events, (struct trace_event_head){track, "sample", name, begin_ns},
			    end_ns - begin_ns);
	}
	chart->open.count = kept;
}

static void find_path(struct painter *p, uint32_t stack)
{
	uint32_t leaf = sites_leaf(&p->selection.sites, stack);
	p->path.count = 0;
	if (leaf != p->selection.sites.innermost_of_stack[stack])
		vec_push(&p->path, leaf);
	for (; stack != STACK_ROOT; stack = p->view->profile->stacks.items[stack].parent) {
		struct site_span added = sites_added_by(&p->selection.sites, stack);
		for (uint32_t i = 0; i < added.count; i++)
			vec_push(&p->path, added.first + i);
	}
}

static void change_stack(struct painter *p, uint32_t track, uint32_t stack)
{
	struct chart *chart = &p->of_track.items[track];
	const struct known_site *known = p->selection.sites.list.items;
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

// A sample is drawn as long as it weighs, so that slices add up to the whole. It ends at about
// its own time, and joins the one before it unless the thread was clearly away between them.
static void paint_sample(struct painter *p, const struct sample *sample)
{
	uint32_t track = thread_track(p->events, sample->thread,
				      sample->kind == SAMPLE_NOT_SAMPLED ? TRACK_OF_UNSAMPLED
									 : TRACK_OF_STACKS);
	vec_resize(&p->of_track, p->events->tracks.count);
	struct chart *chart = &p->of_track.items[track];
	uint64_t begin_ns = sample->time_ns - MIN(sample->time_ns, sample->weight);
	if (!chart->open.count || begin_ns > chart->end_ns + sample->weight / 2) {
		close_slices(p, track, 0);
		chart->end_ns = begin_ns;
	}
	if (!chart->open.count || chart->stack != sample->stack)
		change_stack(p, track, sample->stack);
	chart->end_ns += sample->weight;
}

// It weighs less than it lasts if the program paused meanwhile, but never more.
static void paint_lasting(struct painter *p, const struct stream *stream,
			  const struct sample *sample)
{
	const struct profile *profile = p->view->profile;
	const struct label *label = profile_label(profile, stream->label);
	uint32_t value = label ? value_of_label(profile, label, sample->labels) : 0;
	struct site site = site_of_frame(profile, profile->stacks.items[sample->stack].frame);
	struct trace_event_head head = {
		thread_track(p->events, sample->thread, TRACK_OF_LASTING), stream->name,
		label ? label_value_name(p->view, label, value) : site_name(p->view, site),
		MAX(sample->time_ns, p->query->filters.begin_ns)};
	event_slice(p->events, head, sample->weight);
}

// What takes no time is drawn as its process's running sum.
static void paint_instant(struct painter *p, const struct stream *stream,
			  const struct sample *sample)
{
	size_t process = p->view->profile->threads.items[sample->thread].process;
	uint64_t *sum =
		&p->sum_of_process.items[process * p->view->catalog->summed.count + sample->stream];
	uint32_t track = thread_track(p->events, sample->thread, TRACK_OF_STACKS);
	struct trace_event_head head = {track, stream->name, stream->brief, sample->time_ns};
	event_counter(p->events, head, (double)(*sum += sample->weight));
}

struct error *write_flame_charts(struct trace_events *events, const struct query *query,
				 struct view *view)
{
	const struct catalog *catalog = view->catalog;
	scoped(painter) struct painter p = {events, query, view,
					    grouping_part(&query->grouping, true)};
	scoped(sample_reader) struct sample_reader reader = {view->profile};
	TRY(selection_init(&p.selection, query, view));
	vec_resize(&p.sum_of_process, view->profile->processes.count * catalog->summed.count);
	for (uint32_t i = 0; i < catalog->summed.count; i++) {
		if (catalog->summed.items[i].stream->timing != TIMING_SHARED)
			sample_reader_add(&reader, &catalog->summed.items[i].stream->samples, i);
	}
	for (struct sample sample; !ferror(events->out) && sample_reader_next(&reader, &sample);) {
		const struct stream *stream = catalog->summed.items[sample.stream].stream;
		sample.stack = sampled_stack(sample.stack);
		if (!selection_keeps(&p.selection, &sample) ||
		    !filters_clip(&query->filters, stream, &sample))
			continue;
		if (stream->timing == TIMING_ENDS)
			paint_sample(&p, &sample);
		else
			(stream_lasts(stream) ? paint_lasting : paint_instant)(&p, stream, &sample);
	}
	TRY(take_pointer(&reader.failure));
	for (uint32_t track = 0; track < p.of_track.count; track++)
		close_slices(&p, track, 0);
	return NULL;
}
