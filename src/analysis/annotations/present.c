// The summary's sections on what a program announced: tasks, frames, regions, counters and markers.
#include "base/cleanup.h"
#include "base/macros.h"
#include "present/report/spans.h"
#include "present/report/summary.h"

enum { TOP_SPANS = 5, MOST_POINT_NAMES_IN_TEXT = 10 };

static bool has_spans(const struct profile *profile, enum span_type type)
{
	for (size_t i = 1; i < profile->span_names.count; i++) {
		if (profile->span_names.items[i].type == type)
			return true;
	}
	return false;
}

static struct error *add_top_spans(struct report *report, enum span_type type, const char *heading)
{
	if (!has_spans(report->inputs->profile, type))
		return NULL;
	struct query query = {.filters = report->query.filters, .modes = report->query.modes};
	scoped(table) struct table table = {report->table.style};
	spans_lay_out(type, &query, &table);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(report->inputs->profile, &query, &answer));
	scoped_vec struct span_sums sums = {0};
	scoped(rows) struct rows rows = {0};
	spans_find_rows(report, type, &query, &answer, &sums, &rows);
	rows.list.count = MIN(rows.list.count, report->options->limit ?: TOP_SPANS);
	if (!rows.list.count)
		return NULL;
	add_heading(report, heading);
	return add_table(report, &table, &rows);
}

struct points {
	uint64_t count;
	double last, highest; // of a counter
};

static struct points *sum_points(const struct report *report, enum span_type type)
{
	const struct profile *profile = report->inputs->profile;
	const struct filters *filters = &report->query.filters;
	struct points *of_name = xcalloc(profile->span_names.count, sizeof(*of_name));
	vec_for_each(span, &profile->spans) {
		struct points *points = &of_name[span->name];
		if (profile->span_names.items[span->name].type != type ||
		    span->begin_ns < filters->begin_ns ||
		    span->begin_ns >= (filters->end_ns ?: UINT64_MAX))
			continue;
		memcpy(&points->last, &span->value, sizeof(points->last));
		points->highest =
			points->count++ ? MAX(points->highest, points->last) : points->last;
	}
	return of_name;
}

static void add_points(struct report *report, enum span_type type, const char *heading)
{
	const struct profile *profile = report->inputs->profile;
	if (!has_spans(profile, type))
		return;
	scoped_free struct points *of_name = sum_points(report, type);
	size_t room = listed(report, profile->span_names.count, MOST_POINT_NAMES_IN_TEXT),
	       count = 0;
	struct view *view = &report->answers[0].view;
	for (size_t i = 0; i < profile->span_names.count; i++) {
		const struct points *points = &of_name[i];
		const char *name = profile->span_names.items[i].name;
		if (!points->count || count++ >= room)
			continue;
		if (count == 1)
			add_heading(report, heading);
		if (type == SPAN_MARKER)
			add_item(report, 1, name, count_value(points->count));
		else
			add_item_as(report, 1, name, ratio_value(points->last),
				    view_printf(view, "%.15g at the end, %.15g at most",
						points->last, points->highest));
	}
	if (count > room)
		add_item(report, 1, view_printf(view, "%zu more", count - room),
			 text_value("see '-format csv'"));
}

struct error *add_spans(struct report *report)
{
	TRY(add_top_spans(report, SPAN_REGION, "Top OpenMP Regions"));
	TRY(add_top_spans(report, SPAN_TASK, "Top Tasks"));
	TRY(add_top_spans(report, SPAN_FRAME, "Frame Rates"));
	add_points(report, SPAN_COUNTER, "Counters");
	add_points(report, SPAN_MARKER, "Markers");
	return NULL;
}
