#include "query/calls.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "base/sort.h"

static bool keeps_counts_whole(const struct dimension *dimension)
{
	enum dimension_id id = dimension->id;
	return id == DIMENSION_FUNCTION || id == DIMENSION_MODULE || id == DIMENSION_SOURCE_FILE ||
	       id == DIMENSION_PROCESS || id == DIMENSION_PID || id == DIMENSION_RANK ||
	       id == DIMENSION_HOST;
}

static bool counts_apply(const struct query *query)
{
	bool applies = !filters_limit_time(&query->filters);
	for (size_t i = 0; i < query->grouping.count; i++)
		applies &= keeps_counts_whole(query->grouping.by[i]);
	vec_for_each(filter, &query->filters.list)
		applies &= keeps_counts_whole(filter->dimension);
	return applies;
}

// A debug file that was found later may show that what was counted is no function's entry.
static bool is_entry(const struct profile *profile, struct site site)
{
	const struct scope *scope = &profile->scopes.items[site.scope];
	return !scope->is_part && scope->start == profile->frames.items[site.frame].address;
}

// Returns a thread for each process that the filters keep, and numbers the processes' groups.
static struct map group_processes(const struct query *query, struct view *view)
{
	const struct profile *profile = view->profile;
	struct grouping grouping = grouping_part(&query->grouping, false);
	scoped(intern_pool) struct intern_pool groups = {0};
	struct map thread_of_process = {0};
	vec_resize(&view->call_group_of_process, profile->processes.count);
	for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
		struct point point = {.origin.thread = thread};
		uint32_t process = profile->threads.items[thread].process;
		if (!filters_pass(&query->filters, ALL_COLUMNS, view, &point))
			continue;
		map_put(&thread_of_process, process, thread);
		view->call_group_of_process.items[process] =
			grouping_number(&grouping, false, view, &point, &groups);
	}
	return thread_of_process;
}

// How each function appears in the stacks: a bit for each type of scope.
static uint8_t *find_appearances(const struct profile *profile)
{
	uint8_t *of_function = xcalloc(profile->functions.count, 1);
	scoped_free bool *is_done = xcalloc(profile->scopes.count, sizeof(bool));
	for (size_t stack = STACK_ROOT + 1; stack < profile->stacks.count; stack++) {
		uint32_t index = profile->frames.items[profile->stacks.items[stack].frame].scope;
		while (index != NO_INDEX && !is_done[index]) {
			const struct scope *scope = &profile->scopes.items[index];
			of_function[scope->function] |= 1U << scope->type;
			is_done[index] = true;
			index = scope->parent;
		}
	}
	return of_function;
}

void count_calls(const struct query *query, struct view *view)
{
	const struct profile *profile = view->profile;
	if (!profile->call_counts.count || !counts_apply(query))
		return;
	scoped(map) struct map thread_of_process = group_processes(query, view);
	scoped_free uint8_t *appearances = find_appearances(profile);
	vec_for_each(counted, &profile->call_counts) {
		struct point point = {
			site_outermost(profile, site_of_frame(profile, counted->frame)),
			{.thread = map_get(&thread_of_process, counted->process)}};
		if (point.origin.thread == MAP_NONE || !is_entry(profile, point.site))
			continue;
		uint8_t seen = appearances[profile->scopes.items[point.site.scope].function];
		// It needs its reason only where it is listed for its time.
		if (!seen && strcmp(counted->why_not, NOT_COUNTED_PART) == 0)
			continue;
		uint32_t index = map_intern(&view->calls_by_key, calls_key(view, &point),
					    (uint32_t)view->calls.count);
		if (index == view->calls.count)
			vec_push(&view->calls, (struct calls){point.site, point.origin.thread});
		struct calls *calls = &view->calls.items[index];
		calls->count += counted->count;
		calls->why_not = *counted->why_not ? counted->why_not : calls->why_not;
		calls->shows_inlined_copies =
			seen & 1U << SCOPE_INLINED && !view->modes.hide_inlined;
	}
}

struct lister {
	struct answer *answer;
	struct map root_by_group, node_by_root_and_place;
};

static void lister_deinit(struct lister *lister)
{
	map_deinit(&lister->root_by_group);
	map_deinit(&lister->node_by_root_and_place);
}

static uint32_t group_of_thread(const struct view *view, uint32_t thread)
{
	return view->call_group_of_process.items[view->profile->threads.items[thread].process];
}

static void index_nodes(struct lister *lister)
{
	const struct answer *answer = lister->answer;
	for (uint32_t index = 0; index < answer->nodes.count; index++) {
		const struct node *node = &answer->nodes.items[index];
		uint32_t thread = answer->contexts.items[node->context].thread;
		if (node->parent == NO_INDEX)
			map_put(&lister->root_by_group, group_of_thread(&answer->view, thread),
				index);
		else if (answer->nodes.items[node->parent].parent == NO_INDEX)
			map_put(&lister->node_by_root_and_place,
				map_pair(node->parent, node->place), index);
	}
}

static void list_function(struct lister *lister, uint32_t thread, uint32_t place)
{
	struct answer *answer = lister->answer;
	uint32_t root = map_intern(&lister->root_by_group, group_of_thread(&answer->view, thread),
				   (uint32_t)answer->nodes.count);
	if (root == answer->nodes.count) {
		struct origin origin = {thread, .cpu = NO_INDEX, .mark = NO_INDEX};
		uint32_t context = (uint32_t)vec_push(&answer->contexts, origin);
		vec_push(&answer->nodes,
			 (struct node){NO_INDEX, NO_INDEX, NO_INDEX, context, NO_INDEX, 1});
	}
	uint32_t fresh = (uint32_t)answer->nodes.count, context = answer->nodes.items[root].context;
	if (map_intern(&lister->node_by_root_and_place, map_pair(root, place), fresh) == fresh)
		vec_push(&answer->nodes,
			 (struct node){root, NO_INDEX, NO_INDEX, context, place, 1});
}

static int compare_counts(const void *left, const void *right)
{
	const struct calls *a = left, *b = right;
	return COMPARE(a->why_not != NULL, b->why_not != NULL) ?: COMPARE(b->count, a->count);
}

void add_called_nodes(const struct sites *sites, struct answer *answer)
{
	scoped_vec VEC(struct calls) listed = {0};
	vec_for_each(calls, &answer->view.calls) {
		if (calls->count || calls->why_not)
			vec_push(&listed, *calls);
	}
	if (!listed.count)
		return;
	vec_sort_stable(&listed, compare_counts);
	scoped(lister) struct lister lister = {answer};
	index_nodes(&lister);
	vec_for_each(calls, &listed) {
		struct site_span shown = sites->of_frame[calls->entry.frame];
		const struct known_site *outermost =
			shown.count ? &sites->list.items[shown.first + shown.count - 1] : NULL;
		if (outermost && outermost->is_kept)
			list_function(&lister, calls->thread, outermost->place);
	}
}
