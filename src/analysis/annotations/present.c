// What reports say of what a program announced: tasks, frames, counters and markers.
#include "base/cleanup.h"
#include "base/macros.h"
#include "present/report/spans.h"
#include "present/report/summary.h"

enum { MOST_POINT_NAMES_IN_TEXT = 10 };

#define LENGTHS                                                                                    \
	SPANS_CELL("Mean Time", SPANS_MEAN), SPANS_CELL("P50 Time", SPANS_MEDIAN),                 \
		SPANS_CELL("P99 Time", SPANS_P99), SPANS_CELL("Max Time", SPANS_LONGEST)
#define ANNOUNCED_WITH(call)                                                                       \
	"a program that Kelvin starts announces them with " call                                   \
	", unless the collection has -knob enable-user-tasks=false"

// clang-format off
static const struct span_layout tasks = {
	SPAN_TASK, DIMENSION_TASK, "tasks", ANNOUNCED_WITH("__itt_task_begin"), "Top Tasks",
	(const struct column[]){
		SPANS_SUM("Task Count", SPANS_COUNT), SPANS_SUM("Task Time", SPANS_TIME),
		SPANS_METRIC("@", IN_BOTH), LENGTHS, {0}}};
static const struct span_layout frames = {
	SPAN_FRAME, DIMENSION_FRAME_DOMAIN, "frames", ANNOUNCED_WITH("__itt_frame_begin_v3"),
	"Frame Rates",
	(const struct column[]){
		SPANS_SUM("Frame Count", SPANS_COUNT), SPANS_SUM("Slow Frames", SPANS_SLOW),
		SPANS_SUM("Good Frames", SPANS_GOOD), SPANS_SUM("Fast Frames", SPANS_FAST),
		SPANS_SUM("Frame Time", SPANS_TIME), SPANS_METRIC("@", IN_BOTH),
		SPANS_CELL("Frame Rate", SPANS_RATE), LENGTHS, {0}}};
// clang-format on

static const struct report_type tasks_report = {
	"tasks", "The count and lengths of each kind of ITT task or event",
	REPORT_OF_SPANS(&tasks)};
static const struct report_type frames_report = {
	"frames", "The slow, good and fast ITT frames of each domain", REPORT_OF_SPANS(&frames),
	.judges_frames = true};

struct points {
	uint64_t count;
	double last, highest; // of a counter
};

static struct points *sum_points(const struct report *report, enum span_type type)
{
	const struct profile *profile = report->inputs->profile;
	struct points *of_name = xcalloc(profile->span_names.count, sizeof(*of_name));
	vec_for_each(span, &profile->spans) {
		struct points *points = &of_name[span->name];
		if (profile->span_names.items[span->name].type != type ||
		    !filters_cover(&report->query.filters, span->begin_ns))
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
				    "%.15g at the end, %.15g at most", points->last,
				    points->highest);
	}
	add_unlisted(report, count - MIN(count, room), "-format csv");
}

static struct error *add_spans(struct report *report)
{
	TRY(add_top_spans(report, &tasks));
	TRY(add_top_spans(report, &frames));
	add_points(report, SPAN_COUNTER, "Counters");
	add_points(report, SPAN_MARKER, "Markers");
	return NULL;
}

static struct error *add_mishaps(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	add_mishap(report, "Dropped Annotations", info_number(profile, INFO_DROPPED_ANNOTATIONS));
	add_mishap(report, "Unbalanced Pauses and Resumes",
		   info_number(profile, INFO_UNBALANCED_PAUSES));
	add_mishap(report, "Ends Without a Begin", info_number(profile, INFO_UNMATCHED_ENDS));
	add_mishap(report, "Begins Without an End", info_number(profile, INFO_UNFINISHED_SPANS));
	return NULL;
}

const struct analysis_presentation annotations_presentation = {
	.reports = (const struct report_type *const[]){&tasks_report, &frames_report, NULL},
	.summary = {[SUMMARY_SPANS] = add_spans, [SUMMARY_MISHAPS] = add_mishaps},
};
