#include "analysis/events/present/event_sums.h"

#include "base/cleanup.h"

void event_sums_deinit(struct event_sums *sums)
{
	view_deinit(&sums->view);
	vec_deinit(&sums->groups);
	vec_deinit(&sums->sums);
	vec_deinit(&sums->totals);
}

static uint32_t group_at(struct event_sums *sums, const struct query *query, struct point point,
			 struct intern_pool *numbers)
{
	uint32_t group = grouping_number(&query->grouping, false, &sums->view, &point, numbers);
	if (group == sums->groups.count) {
		vec_push(&sums->groups, (struct event_group){point});
		vec_resize(&sums->sums, sums->sums.count + sums->totals.count);
	}
	return group;
}

// What no sample explains is at most one row, under a placeholder.
static uint64_t count_unsampled_rows(const struct answer *answer)
{
	uint64_t rows = 0;
	for (size_t stack = STACK_SHORT_NOT_SAMPLED; stack <= STACK_LOST_NOT_SAMPLED; stack++)
		rows += answer->weight_of_frame
				.items[answer->view.profile->stacks.items[stack].frame] > 0;
	return rows;
}

static bool is_unsampled(const struct profile *profile, struct site site)
{
	return site.frame == profile->stacks.items[STACK_SHORT_NOT_SAMPLED].frame ||
	       site.frame == profile->stacks.items[STACK_LOST_NOT_SAMPLED].frame;
}

// With NULL for the event, it adds the CPU time.
static struct error *add_answer(struct event_sums *sums, const struct query *query,
				const struct event *event, struct intern_pool *numbers)
{
	const struct profile *profile = sums->view.profile;
	size_t index = event ? (size_t)(event - profile->events.items) : 0;
	scoped(catalog) struct catalog of_event = {0};
	if (event)
		catalog_init(&of_event, profile, &profile->streams.items[event->stream]);
	scoped(answer) struct answer answer = {0};
	TRY(query_run(event ? &of_event : sums->view.catalog, query, &answer));
	if (event)
		sums->totals.items[index] = (struct event_sum){
			lead_weight(&answer.total),
			answer.total.of[QUANTITY_SAMPLES] - count_unsampled_rows(&answer)};
	else
		sums->total_time = answer.total;
	for (uint32_t node = 0; node < answer.nodes.count && query->grouping.count; node++) {
		const struct amounts *own = &answer.nodes.items[node].costs.self;
		if (!lead_weight(own))
			continue;
		uint32_t group = group_at(sums, query, answer_point(&answer, node), numbers);
		if (!event) {
			amounts_add(&sums->groups.items[group].time, own);
			continue;
		}
		struct event_sum *sum = &sums_of_group(sums, group)[index];
		sum->count += lead_weight(own);
		if (!is_unsampled(profile, sums->groups.items[group].point.site))
			sum->samples += own->of[QUANTITY_SAMPLES];
	}
	return NULL;
}

struct error *sum_events(const struct catalog *catalog, const struct query *query,
			 struct event_sums *sums)
{
	const struct profile *profile = catalog->profile;
	*sums = (struct event_sums){0};
	view_init(&sums->view, catalog, query->modes);
	vec_resize(&sums->totals, profile->events.count);
	struct query flat = {query->grouping, query->filters, query->modes,
			     .is_bounded = query->is_bounded};
	scoped(intern_pool) struct intern_pool numbers = {0};
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct event *event = &profile->events.items[i];
		if (event->stream)
			TRY(add_answer(sums, &flat, event, &numbers));
		if (!filters_are_set(&query->filters))
			sums->totals.items[i].count = event->count;
	}
	return leads_with_cpu_time(catalog) ? add_answer(sums, &flat, NULL, &numbers) : NULL;
}
