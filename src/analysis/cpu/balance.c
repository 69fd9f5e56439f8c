#include "analysis/cpu/balance.h"

#include "analysis/cpu/parts.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "present/report/ranks.h"
#include "present/report/summary.h"

enum rank_measure { MEASURE_CPU, MEASURE_WORK, MEASURE_SPIN, MEASURES };

struct rank_times {
	uint64_t of[MEASURES];
};

// Time that was not sampled may have been polling, as in sched_yield, so it is no work.
static struct error *sum_ranks(const struct report *report, struct rank_times *of_rank)
{
	const struct profile *profile = report->inputs->profile;
	struct query query = query_beside(report);
	grouping_add(&query.grouping, &dimensions[DIMENSION_RANK]);
	grouping_add(&query.grouping, &dimensions[DIMENSION_KIND]);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(report->catalog, &query, &answer));
	vec_for_each(node, &answer.nodes) {
		struct origin origin = answer.contexts.items[node->context];
		uint64_t *of = of_rank[rank_of_thread(profile, origin.thread)].of;
		of[MEASURE_CPU] += lead_weight(&node->costs.self);
		of[MEASURE_SPIN] += terms_amount(SPIN_TERMS, &node->costs.self);
		if (origin.kind != SAMPLE_NOT_SAMPLED)
			of[MEASURE_WORK] += terms_amount(EFFECTIVE_TERMS, &node->costs.self);
	}
	return NULL;
}

static void add_spread(struct report *report, const char *name, const struct spread *spread)
{
	struct view *view = &report->answers[0].view;
	struct value cells[RANK_CELLS];
	fill_spread_cells(cells, view->catalog, spread, spread->ranks);
	if (table_is_text(&report->table)) {
		add_item(report, 1, view_printf(view, "%s of a Rank", name),
			 text_value(view_printf(view, "min %.3fs, mean %.3fs, max %.3fs",
						cells[CELL_LEAST].real / NS_PER_SECOND,
						cells[CELL_MEAN].real / NS_PER_SECOND,
						cells[CELL_MOST].real / NS_PER_SECOND)));
		return;
	}
	for (size_t cell = 0; cell < RANK_CELLS; cell++)
		add_item(report, 1, view_printf(view, "%s:%s", name, rank_cell_names[cell]),
			 cells[cell]);
}

struct error *add_balance(struct report *report)
{
	if (!leads_with_cpu_time(report->catalog))
		return NULL;
	static const char *const names[MEASURES] = {"CPU Time", "Work Time", "Spin Time"};
	const struct profile *profile = report->inputs->profile;
	scoped_free struct rank_times *of_rank =
		xcalloc(profile->ranks.count + 1, sizeof(*of_rank));
	TRY(sum_ranks(report, of_rank));
	size_t count, busiest = 0;
	scoped_free bool *is_kept = ranks_kept(report, &count);
	struct spread spreads[MEASURES] = {0}, *work = &spreads[MEASURE_WORK];
	for (size_t rank = 1; rank <= profile->ranks.count; rank++) {
		if (!is_kept[rank])
			continue;
		busiest = of_rank[rank].of[MEASURE_WORK] > work->most ? rank : busiest;
		for (size_t measure = 0; measure < MEASURES; measure++)
			spread_add(&spreads[measure], of_rank[rank].of[measure]);
	}
	for (size_t measure = 0; measure < MEASURES; measure++)
		add_spread(report, names[measure], &spreads[measure]);
	add_item(report, 1, "Rank Imbalance (%)",
		 percent_value(work->most - work->sum / MAX(count, 1), work->most));
	add_item(report, 1, "Busiest Rank",
		 busiest ? count_value(profile->ranks.items[busiest - 1].number)
			 : (struct value){0});
	return NULL;
}
