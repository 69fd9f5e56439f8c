#include "query/spread.h"

#include "base/cleanup.h"
#include "base/macros.h"

void spread_add(struct spread *spread, uint64_t weight)
{
	spread->least = spread->ranks ? MIN(spread->least, weight) : weight;
	spread->most = MAX(spread->most, weight);
	spread->sum += weight;
	spread->ranks++;
}

uint64_t spread_least(const struct spread *spread, size_t ranks)
{
	return spread->ranks < ranks ? 0 : spread->least;
}

uint64_t spread_mean(const struct spread *spread, size_t ranks)
{
	return spread->sum / MAX(ranks, 1);
}

bool *ranks_kept(const struct filters *filters, struct view *view, size_t *count)
{
	const struct profile *profile = view->profile;
	struct filters on_threads = {0};
	vec_for_each(filter, &filters->list) {
		if (filter->dimension->columns == 1U << COLUMN_THREAD)
			vec_push(&on_threads.list, *filter);
	}
	bool *is_kept = xcalloc(profile->ranks.count + 1, sizeof(bool));
	*count = 0;
	for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
		uint32_t rank = rank_of_thread(profile, thread);
		if (!is_kept[rank] && filters_keep(&on_threads, false, view,
						   &(struct point){.origin.thread = thread})) {
			is_kept[rank] = true;
			++*count;
		}
	}
	vec_deinit(&on_threads.list);
	return is_kept;
}

void spreads_deinit(struct spreads *spreads)
{
	intern_pool_deinit(&spreads->numbers);
	vec_deinit(&spreads->list);
}

struct error *spreads_find(const struct query *query, struct view *view, struct spreads *spreads)
{
	free(ranks_kept(&query->filters, view, &spreads->ranks));
	struct query by_rank = {query->grouping, query->filters, query->modes, TREE_LEAVES};
	grouping_add(&by_rank.grouping, &dimensions[DIMENSION_RANK]);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(view->catalog, &by_rank, &answer));
	for (uint32_t node = 0; node < answer.nodes.count; node++) {
		uint64_t weight = lead_weight(&answer.nodes.items[node].costs.self);
		if (!weight)
			continue;
		struct point point = answer_point(&answer, node);
		uint32_t group =
			grouping_number(&query->grouping, false, view, &point, &spreads->numbers);
		vec_resize(&spreads->list, spreads->numbers.entries.count);
		spread_add(&spreads->list.items[group], weight);
	}
	return NULL;
}

struct spread spread_at(struct spreads *spreads, const struct query *query, struct view *view,
			const struct point *point)
{
	uint32_t group = grouping_number(&query->grouping, false, view, point, &spreads->numbers);
	return group < spreads->list.count ? spreads->list.items[group] : (struct spread){0};
}
