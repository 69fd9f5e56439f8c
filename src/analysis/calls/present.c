// What reports say of call counts. query/calls.h says where they are known.
#include "present/report/summary.h"

// Six decimals of a second could not tell most of them apart.
static struct value time_per_call(const struct table *table, const struct row *row)
{
	const struct calls *calls = calls_at(row->view, &row->point);
	if (!calls || calls->why_not || !calls->count || calls->shows_inlined_copies ||
	    !lead_weight(&row->costs.self))
		return (struct value){0};
	double ns = (double)lead_weight(&row->costs.self) / (double)calls->count;
	return table_is_text(table) ? length_value(ns) : ratio_value(ns);
}

// Counts are never those of one path, and in stacks they say so.
static void add_call_columns(struct table *table, bool in_stacks)
{
	table_add_column(table,
			 (struct column){in_stacks ? "Call Count (Function Total)" : "Call Count",
					 FROM_ATTRIBUTE, ATTRIBUTE_CALL_COUNT,
					 IN_BOTH | NEEDS_COUNTS | (in_stacks ? 0 : ADDS_UP)});
	if (!in_stacks && leads_with_cpu_time(table->catalog))
		table_add_column(table, (struct column){table_is_text(table) ? "Time per Call"
									     : "Time per Call (ns)",
							FROM_FUNCTION, 0, IN_BOTH | NEEDS_COUNTS,
							"Time per Call (ns)", .of = time_per_call});
}

static struct error *add_call_coverage(struct report *report)
{
	const struct view *view = &report->answers[0].view;
	uint64_t called = 0, not_counted = 0;
	vec_for_each(calls, &view->calls) {
		not_counted += calls->why_not != NULL;
		called += !calls->why_not && calls->count;
	}
	if (!view->calls.count)
		return NULL;
	add_item(report, 1, "Functions Called", count_value(called));
	add_item(report, 1, "Functions Not Counted", count_value(not_counted));
	return NULL;
}

const struct analysis_presentation calls_presentation = {
	.summary = {[SUMMARY_COVERAGE] = add_call_coverage},
	.limits_name = "Call Count Limits",
	.limits_key = INFO_CALL_COUNT_LIMITS,
	.add_function_columns = add_call_columns,
};
