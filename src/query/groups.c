#include "query/groups.h"

#include "base/cleanup.h"

void groups_deinit(struct groups *groups)
{
	vec_deinit(&groups->list);
	free(groups->of_node);
}

static uint32_t join(struct groups *groups, struct map *by_key, uint64_t key, uint32_t node)
{
	uint32_t group = map_intern(by_key, key, (uint32_t)groups->list.count);
	if (group == groups->list.count)
		vec_push(&groups->list, (struct group){node});
	return group;
}

// A node's total is left out if one of its callers is in the same group, and so already holds it.
static void sum_costs(const struct answer *answer, struct groups *groups)
{
	scoped_free uint32_t *members_on_path = xcalloc(groups->list.count, sizeof(uint32_t));
	for (struct node_walk walk = WALK_START; answer_walk(answer, &walk);) {
		uint32_t group = groups->of_node[walk.node];
		if (group == NO_INDEX)
			continue;
		if (walk.is_leaving) {
			members_on_path[group]--;
			continue;
		}
		const struct costs *costs = &answer->nodes.items[walk.node].costs;
		amounts_add(&groups->list.items[group].costs.self, &costs->self);
		if (!members_on_path[group]++)
			amounts_add(&groups->list.items[group].costs.total, &costs->total);
	}
}

void groups_of_places(const struct answer *answer, struct groups *groups)
{
	scoped(map) struct map by_key = {0};
	groups->of_node = xcalloc(answer->nodes.count, sizeof(uint32_t));
	for (uint32_t index = 0; index < answer->nodes.count; index++) {
		const struct node *node = &answer->nodes.items[index];
		uint64_t key = map_pair(node->context, node->place);
		groups->of_node[index] =
			node->parent == NO_INDEX ? NO_INDEX : join(groups, &by_key, key, index);
	}
	sum_costs(answer, groups);
}

void groups_of_calls(const struct answer *answer, const struct groups *places, struct groups *calls)
{
	scoped(map) struct map by_key = {0};
	calls->of_node = xcalloc(answer->nodes.count, sizeof(uint32_t));
	for (uint32_t index = 0; index < answer->nodes.count; index++) {
		uint32_t parent = answer->nodes.items[index].parent;
		uint32_t caller = parent == NO_INDEX ? NO_INDEX : places->of_node[parent];
		uint64_t key = map_pair(caller, places->of_node[index]);
		calls->of_node[index] =
			caller == NO_INDEX ? NO_INDEX : join(calls, &by_key, key, index);
	}
	sum_costs(answer, calls);
}
