#include "present/report/ranks.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "present/report/summary.h"

#include <inttypes.h>

enum { TROUBLED_RANKS_IN_TEXT = 5 };

const char *const rank_cell_names[RANK_CELLS] = {"Rank Min", "Rank Mean", "Rank Max"};

void spread_add(struct spread *spread, uint64_t weight)
{
	spread->least = spread->ranks ? MIN(spread->least, weight) : weight;
	spread->most = MAX(spread->most, weight);
	spread->sum += weight;
	spread->ranks++;
}

bool *ranks_kept(struct report *report, size_t *count)
{
	struct view *view = &report->answers[0].view;
	bool *is_kept = xcalloc(view->profile->ranks.count + 1, sizeof(bool));
	*count = 0;
	for (uint32_t thread = 0; thread < view->profile->threads.count; thread++) {
		uint32_t rank = rank_of_thread(view->profile, thread);
		struct point point = {.origin.thread = thread};
		if (!is_kept[rank] &&
		    filters_pass(&report->query.filters, 1U << COLUMN_THREAD, view, &point)) {
			is_kept[rank] = true;
			++*count;
		}
	}
	return is_kept;
}

void add_rank_columns(struct table *table, const struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->count; i++) {
		if (grouping->by[i]->columns == 1U << COLUMN_THREAD)
			return;
	}
	for (unsigned cell = 0; cell < RANK_CELLS; cell++) {
		scoped_free char *header =
			xasprintf("%s:%s", table->catalog->lead->sum, rank_cell_names[cell]);
		table_add_column(
			table,
			(struct column){table_is_text(table) ? rank_cell_names[cell] : header,
					FROM_CELL, cell, IN_BOTH | NEEDS_RANKS, header});
	}
}

void fill_spread_cells(struct value cells[static RANK_CELLS], const struct catalog *catalog,
		       const struct spread *spread, size_t ranks)
{
	cells[CELL_LEAST] = lead_value(catalog, spread->ranks < ranks ? 0 : spread->least);
	cells[CELL_MEAN] = lead_value(catalog, spread->sum / MAX(ranks, 1));
	cells[CELL_MOST] = lead_value(catalog, spread->most);
}

struct error *fill_rank_cells(struct report *report, struct rows *rows)
{
	struct view *view = &report->answers[0].view;
	if (!view->profile->ranks.count || !table_uses(&report->table, FROM_CELL))
		return NULL;
	const struct grouping *grouping = &report->query.grouping;
	struct query by_rank = {*grouping, report->query.filters, report->query.modes, TREE_LEAVES};
	grouping_add(&by_rank.grouping, &dimensions[DIMENSION_RANK]);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(view->catalog, &by_rank, &answer));

	// Each node, and each row, may be a group of its own.
	scoped_free struct spread *spreads =
		xcalloc(answer.nodes.count + rows->list.count, sizeof(*spreads));
	scoped(intern_pool) struct intern_pool numbers = {0};
	for (uint32_t node = 0; node < answer.nodes.count; node++) {
		uint64_t weight = lead_weight(&answer.nodes.items[node].costs.self);
		if (!weight)
			continue;
		struct point point = answer_point(&answer, node);
		uint32_t group = grouping_number(grouping, false, view, &point, &numbers);
		spread_add(&spreads[group], weight);
	}
	size_t ranks;
	free(ranks_kept(report, &ranks));
	vec_for_each(row, &rows->list) {
		uint32_t group = grouping_number(grouping, false, view, &row->point, &numbers);
		fill_spread_cells(row->cells, view->catalog, &spreads[group], ranks);
	}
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
	return add_sections(report, SUMMARY_RANKS);
}
