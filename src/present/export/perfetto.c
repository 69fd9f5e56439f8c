// A timeline in the JSON Trace Event Format, which Perfetto and Chrome's tools open.
#include "base/cleanup.h"
#include "base/macros.h"
#include "present/export/export.h"
#include "present/export/flame_chart.h"
#include "query/names.h"
#include "query/origins.h"
#include "query/span_sums.h"

static struct error *prepare(struct query *query)
{
	struct grouping of_context = grouping_part(&query->grouping, false);
	if (of_context.count)
		return error_with_hint(
			error_usage("a timeline cannot be grouped by %s", of_context.by[0]->name),
			"it has a track for each thread; narrow it with '-filter %s=VALUE'",
			of_context.by[0]->name);
	if (!query->grouping.count)
		grouping_add(&query->grouping, &dimensions[DIMENSION_FUNCTION]);
	query->with_companions = true;
	return NULL;
}

struct open_ends {
	VEC(uint64_t) ns; // the innermost last
};

struct span_writer {
	struct trace_events *events;
	struct view *view;
	struct filters fitting[SPAN_REGION + 1]; // by type, without their own values
	size_t next_interval;
	VEC(struct open_ends) of_track;
};

static void span_writer_deinit(struct span_writer *w)
{
	for (size_t type = 0; type < COUNT_OF(w->fitting); type++)
		vec_deinit(&w->fitting[type].list);
	vec_for_each(ends, &w->of_track)
		vec_deinit(&ends->ns);
	vec_deinit(&w->of_track);
}

// As in the reports of tasks and frames, a span is tested only for what it has itself.
static void choose_filters(struct span_writer *w, const struct filters *filters)
{
	for (enum span_type type = 0; type < COUNT_OF(w->fitting); type++) {
		bool is_instant = type == SPAN_MARKER || type == SPAN_COUNTER;
		vec_for_each(filter, &filters->list) {
			if (is_instant ? filter->dimension->columns &
						 (1U << COLUMN_THREAD | 1U << COLUMN_TIME)
				       : dimension_fits_spans(filter->dimension, type))
				vec_push(&w->fitting[type].list, *filter);
		}
	}
}

// Overlapped tasks that do not nest in the others of their thread go beside them.
static void write_nested(struct span_writer *w, struct trace_event_head head, uint32_t index)
{
	const struct span *span = &w->view->profile->spans.items[index];
	uint64_t end_ns = span->begin_ns + span->length_ns;
	vec_resize(&w->of_track, w->events->tracks.count);
	struct open_ends *ends = &w->of_track.items[head.track];
	while (ends->ns.count && vec_last(&ends->ns) <= span->begin_ns)
		ends->ns.count--;
	if (ends->ns.count && vec_last(&ends->ns) < end_ns) {
		event_free_slice(w->events, head, span->length_ns, index);
		return;
	}
	vec_push(&ends->ns, end_ns);
	event_slice(w->events, head, span->length_ns);
}

static void write_span(struct span_writer *w, uint32_t index)
{
	static const char *const categories[] = {"task", "frame", "marker", "counter", "region"};
	static const enum thread_track_kind tracks[SPAN_REGION + 1] = {
		[SPAN_TASK] = TRACK_OF_TASKS,
		[SPAN_MARKER] = TRACK_OF_TASKS,
		[SPAN_REGION] = TRACK_OF_REGIONS};
	const struct profile *profile = w->view->profile;
	const struct span *span = &profile->spans.items[index];
	const struct span_name *name = &profile->span_names.items[span->name];
	struct point point = {
		.origin = {.thread = span->thread,
			   .mark = mark_at(profile, &w->next_interval, span->begin_ns),
			   .task = span->name,
			   .frame = index + 1,
			   .region = span->name}};
	if (!filters_keep(&w->fitting[name->type], false, w->view, &point))
		return;
	struct trace_event_head head = {'i',
					thread_track(w->events, span->thread, tracks[name->type]),
					categories[name->type], name->name, span->begin_ns};
	double value;
	switch (name->type) {
	case SPAN_TASK:
	case SPAN_REGION:
		head.name =
			attribute_text(name->type == SPAN_TASK ? ATTRIBUTE_TASK : ATTRIBUTE_REGION,
				       NULL, w->view, &point);
		write_nested(w, head, index);
		break;
	case SPAN_FRAME:
		head.name = name->domain;
		event_free_slice(w->events, head, span->length_ns, index);
		break;
	case SPAN_COUNTER:
		memcpy(&value, &span->value, sizeof(value));
		event_counter(w->events, head, value);
		break;
	default:
		event_begin(w->events, head);
		fputs(",\"s\":\"t\"}", w->events->out);
	}
}

static void write_spans(struct trace_events *events, const struct filters *filters,
			struct view *view)
{
	scoped(span_writer) struct span_writer w = {events, view};
	choose_filters(&w, filters);
	for (uint32_t i = 0; i < view->profile->spans.count && !ferror(events->out); i++) {
		uint64_t begin_ns = view->profile->spans.items[i].begin_ns;
		if (begin_ns >= filters->begin_ns && begin_ns < filters_end_ns(filters))
			write_span(&w, i);
	}
}

static void write_intervals(struct trace_events *events, const struct filters *filters,
			    enum interval_type type)
{
	bool of_marks = type == INTERVAL_MARK;
	uint32_t track = NO_INDEX;
	vec_for_each(interval, &events->profile->intervals) {
		uint64_t begin_ns = MAX(interval->begin_ns, filters->begin_ns);
		uint64_t end_ns = MIN(interval->end_ns, filters_end_ns(filters));
		if (interval->type != type || begin_ns >= end_ns)
			continue;
		if (track == NO_INDEX)
			track = collection_track(events, of_marks ? "Marks" : "Pauses");
		event_slice(events,
			    (struct trace_event_head){.track = track,
						      .category = of_marks ? "mark" : "pause",
						      .name = of_marks ? interval->label : "Paused",
						      .time_ns = begin_ns},
			    end_ns - begin_ns);
	}
}

static struct error *write_perfetto(const struct query *query, struct answer *answer, FILE *out)
{
	const struct profile *profile = answer->view.profile;
	const struct stream *lead = answer->view.catalog->lead;
	// Samples of an event are too coarse to say when it happened.
	if (lead->unit == UNIT_OCCURRENCES)
		return error_with_hint(
			error_usage("a timeline shows time, and not counts of %s", lead->name),
			"use '-export pprof', or a result of '-collect hotspots'");
	scoped(trace_events) struct trace_events events = {profile, out};
	fputs("{\"traceEvents\":[\n", out);
	write_intervals(&events, &query->filters, INTERVAL_MARK);
	write_intervals(&events, &query->filters, INTERVAL_PAUSE);
	write_spans(&events, &query->filters, &answer->view);
	TRY(write_flame_charts(&events, query, &answer->view));
	fputs("\n]}\n", out);
	return NULL;
}

const struct exporter perfetto_exporter = {
	"perfetto", "A timeline of threads, stacks, tasks and frames, for Perfetto", prepare,
	write_perfetto};
