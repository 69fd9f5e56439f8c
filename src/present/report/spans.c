// The reports of tasks, frames and OpenMP regions: how many there were, and how long they took.
#include "present/report/spans.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/report/columns.h"

enum { USUAL_SLOW_FPS = 40, USUAL_FAST_FPS = 100 };

// Frames and regions share the last cells.
enum {
	CELL_COUNT,
	CELL_TIME,
	CELL_MEAN,
	CELL_MEDIAN,
	CELL_P99,
	CELL_LONGEST,
	CELL_SLOW,
	CELL_GOOD,
	CELL_FAST,
	CELL_RATE,
	CELL_IMBALANCE = CELL_SLOW,
	CELL_GAIN,
};

#define CELL(header, cell)                                                                         \
	{                                                                                          \
		header, FROM_CELL, cell, IN_BOTH                                                   \
	}
#define SUM(header, cell)                                                                          \
	{                                                                                          \
		header, FROM_CELL, cell, IN_BOTH | ADDS_UP                                         \
	}
#define METRIC(header, id, flags)                                                                  \
	{                                                                                          \
		header, FROM_SELF, id, flags, header ":Self"                                       \
	}
#define CPU_TIME METRIC("CPU Time", METRIC_CPU, IN_BOTH)
#define WAIT_TIME METRIC("Wait Time", METRIC_WAIT, IN_BOTH | NEEDS_WAITS)
#define LENGTHS                                                                                    \
	CELL("Mean Time", CELL_MEAN), CELL("P50 Time", CELL_MEDIAN), CELL("P99 Time", CELL_P99),   \
		CELL("Max Time", CELL_LONGEST)

#define ANNOUNCED_WITH(call)                                                                       \
	"a program that Kelvin starts announces them with " call                                   \
	", unless the collection has -knob enable-user-tasks=false"

enum { MOST_COLUMNS = 13 };

// clang-format off
static const struct layout {
	const char *plural, *source;
	enum dimension_id key;
	struct column columns[MOST_COLUMNS + 1]; // up to one without a header
} layouts[] = {
	[SPAN_TASK] = {"tasks", ANNOUNCED_WITH("__itt_task_begin"),
		DIMENSION_TASK, {
		SUM("Task Count", CELL_COUNT), SUM("Task Time", CELL_TIME), CPU_TIME, LENGTHS,
		WAIT_TIME}},
	[SPAN_FRAME] = {"frames", ANNOUNCED_WITH("__itt_frame_begin_v3"),
		DIMENSION_FRAME_DOMAIN, {
		SUM("Frame Count", CELL_COUNT), SUM("Slow Frames", CELL_SLOW),
		SUM("Good Frames", CELL_GOOD), SUM("Fast Frames", CELL_FAST),
		SUM("Frame Time", CELL_TIME), CPU_TIME, CELL("Frame Rate", CELL_RATE), LENGTHS,
		WAIT_TIME}},
	[SPAN_REGION] = {"OpenMP regions",
		"'-collect threading' records them in a program that it starts", DIMENSION_REGION, {
		SUM("Region Count", CELL_COUNT), SUM("Elapsed Time", CELL_TIME),
		SUM("Imbalance", CELL_IMBALANCE), SUM("Potential Gain", CELL_GAIN), CPU_TIME,
		METRIC("CPU Time:Spin Time", METRIC_SPIN, IN_DATA),
		METRIC("CPU Time:Overhead Time", METRIC_OVERHEAD, IN_DATA), WAIT_TIME}},
};
// clang-format on

static double threshold(double given, const struct profile *profile, const char *key, double usual)
{
	double stored;
	if (given)
		return given;
	return parse_number(profile_info(profile, key) ?: "", &stored) ? stored : usual;
}

struct frame_thresholds thresholds_of(const struct report *report)
{
	struct frame_thresholds given = report->options->thresholds;
	const struct profile *profile = report->inputs->profile;
	double slow = threshold(given.slow, profile, INFO_SLOW_FPS, USUAL_SLOW_FPS);
	double fast = threshold(given.fast, profile, INFO_FAST_FPS, USUAL_FAST_FPS);
	// No frame may be both, and the one that was asked for stands.
	return (struct frame_thresholds){given.slow || !given.fast ? slow : MIN(slow, fast),
					 given.slow || !given.fast ? MAX(slow, fast) : fast};
}

void spans_lay_out(enum span_type type, struct query *query, struct table *table)
{
	struct grouping grouping = {0};
	grouping_add(&grouping, &dimensions[layouts[type].key]);
	for (size_t i = 0; i < query->grouping.count; i++)
		grouping_add(&grouping, query->grouping.by[i]);
	query->grouping = grouping;
	query->with_waits = true;
	add_key_columns(table, &grouping);
	for (const struct column *column = layouts[type].columns; column->header; column++)
		table_add_column(table, *column);
	add_detail_columns(table, &grouping, query->modes, 0);
}

static struct row row_of_sum(struct view *view, const struct span_sum *sum, enum span_type type)
{
	if (!sum->count)
		return (struct row){view, {OUTSIDE_ANY_LOOP, sum->origin}, .costs = {sum->amounts}};
	double total_ns = (double)sum->total_ns, count = (double)sum->count;
	struct row row = {view,
			  {OUTSIDE_ANY_LOOP, sum->origin},
			  .costs = {sum->amounts},
			  .cells = {count_value(sum->count), ns_value(total_ns),
				    length_value(total_ns / count),
				    length_value((double)sum->median_ns),
				    length_value((double)sum->p99_ns),
				    length_value((double)sum->longest_ns)}};
	if (type == SPAN_REGION && !sum->lacks_imbalance) {
		row.cells[CELL_IMBALANCE] = ns_value((double)sum->imbalance_ns);
		row.cells[CELL_GAIN] = ns_value((double)sum->gain_ns);
	} else if (type == SPAN_FRAME) {
		row.cells[CELL_SLOW] = count_value(sum->slow);
		row.cells[CELL_GOOD] = count_value(sum->count - sum->slow - sum->fast);
		row.cells[CELL_FAST] = count_value(sum->fast);
		if (sum->total_ns)
			row.cells[CELL_RATE] = ratio_value(count * NS_PER_SECOND / total_ns);
	}
	return row;
}

static int compare_times(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	return value_compare(b->cells[CELL_TIME], a->cells[CELL_TIME]) ?: COMPARE(a->id, b->id);
}

void spans_find_rows(const struct report *report, enum span_type type, const struct query *query,
		     struct answer *answer, struct span_sums *sums, struct rows *rows)
{
	sum_spans(query, answer, type, thresholds_of(report), sums);
	for (uint32_t i = 0; i < sums->list.count; i++) {
		vec_push(&rows->list, row_of_sum(&answer->view, &sums->list.items[i], type));
		vec_last(&rows->list).id = i;
	}
	vec_sort(&rows->list, compare_times);
}

static struct error *prepare(struct report *report)
{
	enum span_type type = report->type->spans;
	const struct grouping *grouping = &report->query.grouping;
	for (size_t i = 0; i < grouping->count; i++) {
		if (!dimension_fits_spans(grouping->by[i], type))
			return error_with_hint(
				error_usage("%s cannot be counted by %s", layouts[type].plural,
					    grouping->by[i]->name),
				"use '-report hotspots -group-by %s,%s'",
				dimensions[layouts[type].key].name, grouping->by[i]->name);
	}
	spans_lay_out(type, &report->query, &report->table);
	return table_choose_columns(&report->table);
}

static struct error *write_spans(struct report *report)
{
	enum span_type type = report->type->spans;
	scoped_vec struct span_sums sums = {0};
	scoped(rows) struct rows rows = {0};
	spans_find_rows(report, type, &report->query, &report->answers[0], &sums, &rows);
	if (report->table.style->sort_key_count)
		table_sort(&report->table, rows.list.items, rows.list.count, FROM_SELF);
	report_write_sorted_rows(report, &rows);
	if (!rows.list.count && !filters_are_set(&report->query.filters))
		tell(report->options->listener, MESSAGE_WARNING, "%s has no %s: %s",
		     report->inputs->path, layouts[type].plural, layouts[type].source);
	return NULL;
}

static bool has_spans(const struct report_type *type, const struct profile *profile)
{
	for (size_t i = 1; i < profile->span_names.count; i++) {
		if (profile->span_names.items[i].type == type->spans)
			return true;
	}
	return false;
}

#define OF_SPANS(type)                                                                             \
	40, prepare, write_spans, .is_offered = has_spans, .spans = (type), .is_of_spans = true,   \
				  .is_of_time = true

const struct report_type tasks_report = {
	"tasks", "The count and lengths of each kind of ITT task or event", OF_SPANS(SPAN_TASK)};
const struct report_type frames_report = {"frames",
					  "The slow, good and fast ITT frames of each domain",
					  OF_SPANS(SPAN_FRAME), .judges_frames = true};
const struct report_type regions_report = {
	"regions", "The time, imbalance and potential gain of each OpenMP region",
	OF_SPANS(SPAN_REGION)};
