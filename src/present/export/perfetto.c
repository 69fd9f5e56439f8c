// A timeline in the JSON Trace Event Format, which Perfetto and Chrome's tools open.
#include "base/cleanup.h"
#include "base/macros.h"
#include "present/export/export.h"
#include "present/export/flame_chart.h"
#include "query/names.h"
#include "query/span_sums.h"

static struct error *prepare(struct query *query)
{
	struct grouping of_context = grouping_part(&query->grouping, false);
	if (of_context.count)
		return error_with_hint(
			error_usage("a timeline cannot be grouped by %s", of_context.by[0]->name),
			"it has a track for each thread; narrow it with '-filter %s=VALUE'",
			of_context.by[0]->name);
	grouping_need_code(&query->grouping);
	query->with_companions = true;
	return NULL;
}

struct open_ends {
	VEC(uint64_t) ns; // the innermost last
};

struct span_writer {
	struct trace_events *events;
	struct view *view;
	const struct filters *filters;
	size_t next_interval;
	VEC(struct open_ends) of_track;
};

static void span_writer_deinit(struct span_writer *w)
{
	vec_for_each(ends, &w->of_track)
		vec_deinit(&ends->ns);
	vec_deinit(&w->of_track);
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
	static const enum thread_track_kind tracks[SPAN_TYPES] = {[SPAN_TASK] = TRACK_OF_TASKS,
								  [SPAN_MARKER] = TRACK_OF_TASKS,
								  [SPAN_REGION] = TRACK_OF_REGIONS};
	const struct profile *profile = w->view->profile;
	const struct span *span = &profile->spans.items[index];
	const struct span_name *name = &profile->span_names.items[span->name];
	struct point point = {.origin = span_origin(profile, span, &w->next_interval)};
	if (!filters_cover(w->filters, span->begin_ns) ||
	    !filters_pass(w->filters, span_columns(name->type), w->view, &point))
		return;
	uint32_t track = thread_track(w->events, span->thread, tracks[name->type]);
	struct trace_event_head head = {track, span_type_names[name->type],
					span_label(w->view, span->name), span->begin_ns};
	double value;
	switch (name->type) {
	case SPAN_TASK:
	case SPAN_REGION:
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
		event_begin(w->events, 'i', head);
		fputs(",\"s\":\"t\"}", w->events->out);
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
		struct trace_event_head head = {track, of_marks ? "mark" : "pause",
						of_marks ? interval->label : "Paused", begin_ns};
		event_slice(events, head, end_ns - begin_ns);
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
	scoped(span_writer) struct span_writer spans = {&events, &answer->view, &query->filters};
	for (uint32_t i = 0; i < profile->spans.count && !ferror(out); i++)
		write_span(&spans, i);
	TRY(write_flame_charts(&events, query, &answer->view));
	fputs("\n]}\n", out);
	return NULL;
}

const struct exporter perfetto_exporter = {
	"perfetto", "A timeline of threads, stacks, tasks and frames, for Perfetto", prepare,
	write_perfetto};
