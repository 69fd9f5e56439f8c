#include "present/report/spans.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/report/columns.h"
#include "present/report/summary.h"

enum { USUAL_SLOW_FPS = 40, USUAL_FAST_FPS = 100, TOP_SPANS = 5 };

static double threshold(double given, const struct profile *profile, const char *key, double usual)
{
	double stored;
	if (given)
		return given;
	return parse_number(profile_info(profile, key) ?: "", &stored) ? stored : usual;
}

// The options', or else the result's, or else the usual ones.
static struct frame_thresholds thresholds_of(const struct report *report)
{
	struct frame_thresholds given = report->options->thresholds;
	const struct profile *profile = report->inputs->profile;
	double slow = threshold(given.slow, profile, INFO_SLOW_FPS, USUAL_SLOW_FPS);
	double fast = threshold(given.fast, profile, INFO_FAST_FPS, USUAL_FAST_FPS);
	// No frame may be both, and the one that was asked for stands.
	return (struct frame_thresholds){given.slow || !given.fast ? slow : MIN(slow, fast),
					 given.slow || !given.fast ? MAX(slow, fast) : fast};
}

// Also takes NULL, for one that the lead lacks.
static void add_metric(struct table *table, const struct metric *metric, unsigned flags)
{
	if (metric)
		table_add_column(table, (struct column){"@", FROM_SELF, 0, flags, "@:Self",
							.metric = metric});
}

// Groups the query by the spans' names, and adds the columns.
static void lay_out(const struct span_layout *layout, struct query *query, struct table *table)
{
	struct grouping grouping = {0};
	grouping_add(&grouping, &dimensions[layout->key]);
	for (size_t i = 0; i < query->grouping.count; i++)
		grouping_add(&grouping, query->grouping.by[i]);
	query->grouping = grouping;
	query->with_companions = true;
	add_key_columns(table, &grouping);
	const struct catalog *catalog = table->catalog;
	const struct metric *lead = catalog->metrics.items;
	for (const struct column *column = layout->columns; column->header; column++) {
		if (column->source != FROM_SELF)
			table_add_column(table, *column);
		else if (*column->header == '@')
			add_metric(table, lead, column->flags);
		else
			add_metric(table, catalog_metric(catalog, column->header), column->flags);
	}
	vec_for_each(metric, &catalog->metrics) {
		if (metric != lead && metric_is_major(metric))
			add_metric(table, metric, IN_BOTH);
	}
	add_detail_columns(table, &grouping, query->modes, 0);
}

static struct row row_of_sum(struct view *view, const struct span_sum *sum, enum span_type type)
{
	struct row row = {view, {OUTSIDE_ANY_LOOP, sum->origin}, .costs = {sum->amounts}};
	if (!sum->count)
		return row;
	double total_ns = (double)sum->total_ns, count = (double)sum->count;
	row.cells[SPANS_COUNT] = count_value(sum->count);
	row.cells[SPANS_TIME] = ns_value(total_ns);
	row.cells[SPANS_MEAN] = length_value(total_ns / count);
	row.cells[SPANS_MEDIAN] = length_value((double)sum->median_ns);
	row.cells[SPANS_P99] = length_value((double)sum->p99_ns);
	row.cells[SPANS_LONGEST] = length_value((double)sum->longest_ns);
	if (type == SPAN_REGION && !sum->lacks_imbalance) {
		row.cells[SPANS_IMBALANCE] = ns_value((double)sum->imbalance_ns);
		row.cells[SPANS_GAIN] = ns_value((double)sum->gain_ns);
	} else if (type == SPAN_FRAME) {
		row.cells[SPANS_SLOW] = count_value(sum->slow);
		row.cells[SPANS_GOOD] = count_value(sum->count - sum->slow - sum->fast);
		row.cells[SPANS_FAST] = count_value(sum->fast);
		if (sum->total_ns)
			row.cells[SPANS_RATE] = ratio_value(count * NS_PER_SECOND / total_ns);
	}
	return row;
}

static int compare_times(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	return value_compare(b->cells[SPANS_TIME], a->cells[SPANS_TIME]) ?: COMPARE(a->id, b->id);
}

// The longest first.
static void find_rows(const struct report *report, enum span_type type, const struct query *query,
		      struct answer *answer, struct rows *rows)
{
	scoped_vec struct span_sums sums = {0};
	sum_spans(query, answer, type, thresholds_of(report), &sums);
	for (uint32_t i = 0; i < sums.list.count; i++) {
		vec_push(&rows->list, row_of_sum(&answer->view, &sums.list.items[i], type));
		vec_last(&rows->list).id = i;
	}
	vec_sort(&rows->list, compare_times);
}

struct error *prepare_spans(struct report *report)
{
	const struct span_layout *layout = report->type->spans;
	const struct grouping *grouping = &report->query.grouping;
	for (size_t i = 0; i < grouping->count; i++) {
		if (!(grouping->by[i]->columns & span_columns(layout->type)))
			return error_with_hint(error_usage("%s cannot be counted by %s",
							   layout->plural, grouping->by[i]->name),
					       "use '-report hotspots -group-by %s,%s'",
					       dimensions[layout->key].name, grouping->by[i]->name);
	}
	lay_out(layout, &report->query, &report->table);
	return table_choose_columns(&report->table);
}

struct error *write_spans(struct report *report)
{
	const struct span_layout *layout = report->type->spans;
	scoped_vec struct rows rows = {0};
	find_rows(report, layout->type, &report->query, &report->answers[0], &rows);
	if (report->table.style->sort_key_count)
		table_sort(&report->table, &rows, FROM_SELF);
	report_write_sorted_rows(report, &rows);
	if (!rows.list.count && !filters_are_set(&report->query.filters))
		tell(report->options->listener, MESSAGE_WARNING, "%s has no %s: %s",
		     report->inputs->path, layout->plural, layout->source);
	return NULL;
}

bool has_spans(const struct profile *profile, enum span_type type)
{
	for (size_t i = 1; i < profile->span_names.count; i++) {
		if (profile->span_names.items[i].type == type)
			return true;
	}
	return false;
}

bool offers_spans(const struct report_type *type, const struct profile *profile)
{
	return has_spans(profile, type->spans->type);
}

struct error *add_top_spans(struct report *report, const struct span_layout *layout)
{
	if (!has_spans(report->inputs->profile, layout->type))
		return NULL;
	struct query query = query_beside(report);
	scoped(table) struct table table = table_beside(&report->table);
	lay_out(layout, &query, &table);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(report->catalog, &query, &answer));
	scoped_vec struct rows rows = {0};
	find_rows(report, layout->type, &query, &answer, &rows);
	rows.list.count = MIN(rows.list.count, report->options->limit ?: TOP_SPANS);
	if (!rows.list.count)
		return NULL;
	add_heading(report, layout->heading);
	return add_table(report, &table, &rows);
}
