#include "present/report/ranks.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "present/report/measure.h"
#include "present/report/summary.h"
#include "query/spread.h"

#include <inttypes.h>

enum { CELL_LEAST, CELL_MEAN, CELL_MOST, RANK_CELLS };
enum { TROUBLED_RANKS_IN_TEXT = 5 };

static const char *const cell_names[RANK_CELLS] = {"Rank Min", "Rank Mean", "Rank Max"};

void add_rank_columns(struct table *table, const struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->count; i++) {
		if (grouping->by[i]->columns == 1U << COLUMN_THREAD)
			return;
	}
	for (unsigned cell = 0; cell < RANK_CELLS; cell++) {
		scoped_free char *header = xasprintf("CPU Time:%s", cell_names[cell]);
		table_add_column(table,
				 (struct column){table_is_text(table) ? cell_names[cell] : header,
						 FROM_CELL, cell, IN_BOTH | NEEDS_RANKS, header});
	}
}

static void fill_cells(struct value *cells, const struct profile *profile,
		       const struct spread *spread, size_t ranks)
{
	cells[CELL_LEAST] = measure_value(profile, spread_least_ns(spread, ranks));
	cells[CELL_MEAN] = measure_value(profile, spread_mean_ns(spread, ranks));
	cells[CELL_MOST] = measure_value(profile, spread->most_ns);
}

struct error *fill_rank_cells(struct report *report, struct rows *rows)
{
	struct view *view = &report->answers[0].view;
	if (!view->profile->ranks.count || !table_uses(&report->table, FROM_CELL))
		return NULL;
	scoped(spreads) struct spreads spreads = {0};
	TRY(spreads_find(&report->query, view, &spreads));
	vec_for_each(row, &rows->list) {
		struct spread spread = spread_at(&spreads, &report->query, view, &row->point);
		fill_cells(row->cells, view->profile, &spread, spreads.ranks);
	}
	return NULL;
}

enum measure { MEASURE_CPU, MEASURE_WORK, MEASURE_SPIN, MEASURES };

struct rank_times {
	uint64_t of[MEASURES];
};

// Time that was not sampled may have been polling, as in sched_yield, so it is no work.
static struct error *sum_ranks(const struct report *report, struct rank_times *of_rank)
{
	const struct profile *profile = report->inputs->profile;
	struct query query = {.filters = report->query.filters, .modes = report->query.modes};
	grouping_add(&query.grouping, &dimensions[DIMENSION_RANK]);
	grouping_add(&query.grouping, &dimensions[DIMENSION_KIND]);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(profile, &query, &answer));
	vec_for_each(node, &answer.nodes) {
		struct origin origin = answer.contexts.items[node->context];
		uint64_t *of = of_rank[rank_of_thread(profile, origin.thread)].of;
		of[MEASURE_CPU] += cpu_ns(&node->costs.self);
		of[MEASURE_SPIN] += metric_amount(METRIC_SPIN, &node->costs.self);
		if (origin.kind != SAMPLE_NOT_SAMPLED)
			of[MEASURE_WORK] += metric_amount(METRIC_EFFECTIVE, &node->costs.self);
	}
	return NULL;
}

static void add_spread(struct report *report, const char *name, const struct spread *spread)
{
	struct view *view = &report->answers[0].view;
	struct value cells[RANK_CELLS];
	fill_cells(cells, view->profile, spread, spread->ranks);
	if (table_is_text(&report->table)) {
		add_item(report, 1, view_printf(view, "%s of a Rank", name),
			 text_value(view_printf(view, "min %.3fs, mean %.3fs, max %.3fs",
						cells[CELL_LEAST].real / NS_PER_SECOND,
						cells[CELL_MEAN].real / NS_PER_SECOND,
						cells[CELL_MOST].real / NS_PER_SECOND)));
		return;
	}
	for (size_t cell = 0; cell < RANK_CELLS; cell++)
		add_item(report, 1, view_printf(view, "%s:%s", name, cell_names[cell]),
			 cells[cell]);
}

static struct error *add_balance(struct report *report)
{
	static const char *const names[MEASURES] = {"CPU Time", "Work Time", "Spin Time"};
	const struct profile *profile = report->inputs->profile;
	scoped_free struct rank_times *of_rank =
		xcalloc(profile->ranks.count + 1, sizeof(*of_rank));
	TRY(sum_ranks(report, of_rank));
	size_t count, busiest = 0;
	scoped_free bool *is_kept =
		ranks_kept(&report->query.filters, &report->answers[0].view, &count);
	struct spread spreads[MEASURES] = {0}, *work = &spreads[MEASURE_WORK];
	for (size_t rank = 1; rank <= profile->ranks.count; rank++) {
		if (!is_kept[rank])
			continue;
		busiest = of_rank[rank].of[MEASURE_WORK] > work->most_ns ? rank : busiest;
		for (size_t measure = 0; measure < MEASURES; measure++)
			spread_add(&spreads[measure], of_rank[rank].of[measure]);
	}
	for (size_t measure = 0; measure < MEASURES; measure++)
		add_spread(report, names[measure], &spreads[measure]);
	add_item(report, 1, "Rank Imbalance (%)",
		 percent_value(work->most_ns - spread_mean_ns(work, work->ranks), work->most_ns));
	add_item(report, 1, "Busiest Rank",
		 busiest ? count_value(profile->ranks.items[busiest - 1].number)
			 : (struct value){0});
	return NULL;
}

static void add_partial_ranks(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	size_t count = 0, shown = 0;
	vec_for_each(rank, &profile->ranks)
		count += *rank->partial != '\0';
	add_mishap(report, "Partial Ranks", count);
	vec_for_each(rank, &profile->ranks) {
		if (*rank->partial && shown++ < listed(report, count, TROUBLED_RANKS_IN_TEXT))
			add_item(report, 2,
				 view_printf(&report->answers[0].view, "Rank %" PRIu32,
					     rank->number),
				 text_value(rank->partial));
	}
}

struct error *add_ranks(struct report *report)
{
	const struct profile *profile = report->inputs->profile;
	size_t count = profile->ranks.count;
	if (!count)
		return NULL;
	scoped(map) struct map hosts = {0};
	vec_for_each(rank, &profile->ranks) {
		if (*rank->host)
			map_put(&hosts, (uintptr_t)rank->host, 0);
	}
	add_heading(report, "Ranks");
	add_item(report, 1, "Rank Count", count_value(count));
	add_item(report, 1, "Host Count", count_value(hosts.count));
	add_mishap(report, "Ranks Without a Part",
		   MAX(info_number(profile, INFO_JOB_RANKS), count) - count);
	add_partial_ranks(report);
	return profile->measure ? NULL : add_balance(report);
}
