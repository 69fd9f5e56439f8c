// What reports say of waits and OpenMP regions beyond their sums.
#include "analysis/cpu/parts.h"
#include "analysis/waits/present/findings.h"
#include "analysis/waits/streams.h"
#include "base/cleanup.h"
#include "present/report/columns.h"
#include "present/report/spans.h"

enum { TOP_WAITS = 5 };

// clang-format off
static const struct span_layout regions = {
	SPAN_REGION, DIMENSION_REGION, "OpenMP regions",
	"'-collect threading' records them in a program that it starts", "Top OpenMP Regions",
	(const struct column[]){
		SPANS_SUM("Region Count", SPANS_COUNT), SPANS_SUM("Elapsed Time", SPANS_TIME),
		SPANS_SUM("Imbalance", SPANS_IMBALANCE), SPANS_SUM("Potential Gain", SPANS_GAIN),
		SPANS_METRIC("@", IN_BOTH), SPANS_METRIC(SPIN_TIME, IN_DATA),
		SPANS_METRIC(OVERHEAD_TIME, IN_DATA), {0}}};
// clang-format on

static const struct report_type regions_report = {
	"regions", "The time, imbalance and potential gain of each OpenMP region",
	REPORT_OF_SPANS(&regions)};

static struct error *add_wait_totals(struct report *report)
{
	if (!shows_waits(report->catalog))
		return NULL;
	const struct catalog *catalog = report->catalog;
	const struct profile *profile = catalog->profile;
	struct query query = query_beside(report);
	query.with_companions = true;
	grouping_add(&query.grouping, &dimensions[DIMENSION_MODULE]);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(catalog, &query, &answer));
	uint64_t unseen_ns = 0;
	vec_for_each(node, &answer.nodes) {
		if (node->place != NO_INDEX &&
		    answer.places.items[node->place].frame ==
			    profile->stacks.items[STACK_WAIT_UNSEEN].frame)
			unseen_ns += named_amount(catalog, wait_stream.sum, &node->costs.self);
	}
	add_item(report, 1, "Wait Time",
		 ns_value((double)named_amount(catalog, wait_stream.sum, &answer.total)));
	add_item(report, 2, "Without a Stack", ns_value((double)unseen_ns));
	add_item(report, 1, "Wait Count",
		 count_value(named_amount(catalog, wait_stream.count, &answer.total)));
	add_item(report, 1, "Preempted Time",
		 ns_value((double)named_amount(catalog, preempted_stream.sum, &answer.total)));
	double estimated_ns = (double)info_number(profile, INFO_ESTIMATED_QUEUE_NS);
	bool is_filtered = filters_are_set(&report->query.filters);
	if (estimated_ns >= (table_is_text(&report->table) ? NS_PER_MS / 2.0 : 1))
		add_item_as(report, 2, "Estimated Part", ns_value(estimated_ns), "%.3fs%s",
			    estimated_ns / NS_PER_SECOND,
			    is_filtered ? " (of the whole result)" : "");
	return NULL;
}

static struct error *add_top_objects(struct report *report)
{
	if (!shows_waits(report->catalog))
		return NULL;
	const struct catalog *catalog = report->catalog;
	struct grouping grouping = {.count = 1};
	TRY(catalog_find_key(catalog, sync_object_label.key, grouping.by));
	struct terms held_up = catalog_ranking(catalog, &grouping);
	scoped(breakdown) struct breakdown by_object = {0};
	TRY(break_down(report, grouping.by[0], &by_object));
	struct rows *rows = &by_object.rows;
	rows->list.count = MIN(rows->list.count, report->options->limit ?: TOP_WAITS);
	while (rows->list.count && !terms_amount(held_up, &vec_last(&rows->list).costs.self))
		rows->list.count--;
	if (!rows->list.count)
		return NULL;

	scoped(table) struct table table = table_beside(&report->table);
	add_key_columns(&table, &grouping);
	const char *const names[] = {wait_stream.sum, wait_stream.count, SPIN_TIME};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const struct metric *metric = catalog_metric(catalog, names[i]);
		if (metric)
			table_add_column(&table, (struct column){metric->brief, FROM_SELF, 0,
								 IN_BOTH, .metric = metric});
	}
	add_detail_columns(&table, &grouping, report->query.modes, 0);
	add_heading(report, "Top Waiting Objects");
	return add_table(report, &table, rows);
}

static struct error *add_top_lists(struct report *report)
{
	TRY(add_top_objects(report));
	return add_top_spans(report, &regions);
}

static struct error *add_estimated_ends(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	if (profile_info(profile, INFO_UNMEASURED_WAKINGS))
		add_item(report, 1, "Waits With an Estimated End",
			 count_value(info_number(profile, INFO_UNMEASURED_WAKINGS)));
	return NULL;
}

const struct analysis_presentation waits_presentation = {
	.declarations = {(const struct stream *const[]){&wait_stream, &preempted_stream,
							&blame_stream, NULL},
			 (const struct label *const[]){&sync_object_label, NULL}, DIMENSION_REGION,
			 "'-collect threading'"},
	.reports = (const struct report_type *const[]){&regions_report, NULL},
	.summary = {[SUMMARY_TIMES] = add_wait_totals,
		    [SUMMARY_FINDINGS] = add_findings,
		    [SUMMARY_TOP_LISTS] = add_top_lists,
		    [SUMMARY_MISHAPS] = add_estimated_ends},
	.limits_name = "Wait Limits",
	.limits_key = INFO_WAIT_LIMITS,
};
