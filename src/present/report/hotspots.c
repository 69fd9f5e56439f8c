// Where the time went: a row for each function, or whatever else is grouped by.
#include "base/cleanup.h"
#include "present/report/columns.h"
#include "present/report/ranks.h"

static struct error *prepare(struct report *report)
{
	struct query *query = &report->query;
	if (!query->grouping.count)
		grouping_need_code(&query->grouping);
	add_key_columns(&report->table, &query->grouping);
	add_self_columns(&report->table, false);
	add_rank_columns(&report->table, &query->grouping);
	add_total_columns(&report->table, 0, true);
	add_function_columns(&report->table, &query->grouping, false);
	add_detail_columns(&report->table, &query->grouping, query->modes, 0);
	TRY(table_choose_columns(&report->table));
	report->table.heat = catalog_ranking(report->catalog, &query->grouping);
	query->with_companions = query->with_called = true;
	query->shape = table_uses(&report->table, FROM_TOTAL) ? TREE_COMPACT : TREE_LEAVES;
	return NULL;
}

static struct error *write_hotspots(struct report *report)
{
	scoped_vec struct rows rows = {0};
	rows_of_places(&report->answers[0], true, &rows);
	TRY(fill_rank_cells(report, &rows));
	report_write_rows(report, &rows);
	return NULL;
}

const struct report_type hotspots_report = {
	"hotspots",
	"The functions, loops or lines in which the time was spent",
	40,
	prepare,
	write_hotspots,
	&comparison_report,
	&source_report,
	&assembly_report,
	.shape = SHAPE_PLACES,
	.is_of_time = true};
