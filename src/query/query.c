#include "query/query.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "query/calls.h"
#include "query/origins.h"
#include "query/sites.h"
#include "query/sums.h"

enum { PREFETCH_NODES = 16, CACHE_LINE_BYTES = 64 };

// Where in the tree a stack has led.
struct position {
	uint32_t node, place;
	uint32_t repeats; // of the node's place, at the end of this stack
};

// Most nodes have one child, which is then found without the map and without the large nodes.
struct eldest {
	uint32_t node, place;
};

struct builder {
	struct answer *answer;
	struct sites sites;
	bool leaves_only, merges_repeats;
	size_t most_nodes;
	uint32_t *leaf_of_stack; // a site
	VEC(struct eldest) eldest_of_node;
	struct map child_by_parent_and_place;

	uint32_t context, root; // those at hand; nodes before the root are of earlier contexts
	struct position *of_stack;
	VEC(uint32_t) unplaced_stacks;
};

static void builder_deinit(struct builder *builder)
{
	sites_deinit(&builder->sites);
	vec_deinit(&builder->eldest_of_node);
	map_deinit(&builder->child_by_parent_and_place);
	free(builder->of_stack);
	free(builder->leaf_of_stack);
	vec_deinit(&builder->unplaced_stacks);
}

void answer_deinit(struct answer *answer)
{
	view_deinit(&answer->view);
	vec_deinit(&answer->contexts);
	vec_deinit(&answer->places);
	vec_deinit(&answer->nodes);
	vec_deinit(&answer->weight_of_frame);
	vec_deinit(&answer->of_origin);
}

static uint32_t add_node(struct builder *builder, uint32_t parent, uint32_t place)
{
	const struct answer *answer = builder->answer;
	if (answer->nodes.count + PREFETCH_NODES < answer->nodes.capacity) {
		const char *later =
			(const char *)&answer->nodes.items[answer->nodes.count + PREFETCH_NODES];
		for (size_t at = 0; at < sizeof(struct node); at += CACHE_LINE_BYTES)
			__builtin_prefetch(later + at, 1);
	}
	vec_push(&builder->eldest_of_node, (struct eldest){NO_INDEX, NO_INDEX});
	return (uint32_t)vec_push(
		&builder->answer->nodes,
		(struct node){parent, NO_INDEX, NO_INDEX, builder->context, place, 1});
}

static struct position descend(struct builder *builder, struct position from, uint32_t place)
{
	struct answer *answer = builder->answer;
	if (builder->merges_repeats && from.place == place) {
		struct node *parent = &answer->nodes.items[from.node];
		from.repeats++;
		parent->repeats = MAX(parent->repeats, from.repeats);
		return from;
	}
	uint32_t fresh = (uint32_t)answer->nodes.count;
	struct eldest *eldest = &builder->eldest_of_node.items[from.node];
	if (eldest->node == NO_INDEX)
		*eldest = (struct eldest){fresh, place};
	uint32_t child = eldest->place == place ? eldest->node
						: map_intern(&builder->child_by_parent_and_place,
							     map_pair(from.node, place), fresh);
	if (child == fresh)
		add_node(builder, from.node, place);
	return (struct position){child, place, 1};
}

static uint32_t place_of(const struct builder *builder, uint32_t site)
{
	return builder->sites.list.items[site].place;
}

static bool is_placed(const struct builder *builder, uint32_t stack)
{
	struct position known = builder->of_stack[stack];
	return known.repeats && known.node >= builder->root;
}

// Each stack is followed once for each context, however many others lead through it.
static struct position place_stack(struct builder *builder, uint32_t stack)
{
	const struct profile *profile = builder->answer->view.profile;
	for (; !is_placed(builder, stack); stack = profile->stacks.items[stack].parent)
		vec_push(&builder->unplaced_stacks, stack);
	struct position at = builder->of_stack[stack];
	while (builder->unplaced_stacks.count) {
		stack = builder->unplaced_stacks.items[--builder->unplaced_stacks.count];
		struct site_span added = sites_added_by(&builder->sites, stack);
		while (added.count)
			at = descend(builder, at, place_of(builder, added.first + --added.count));
		builder->of_stack[stack] = at;
	}
	return at;
}

static void enter_context(struct builder *builder, uint32_t context)
{
	if (builder->answer->nodes.count && builder->context == context)
		return;
	builder->context = context;
	builder->root = add_node(builder, NO_INDEX, NO_INDEX);
	builder->of_stack[STACK_ROOT] = (struct position){builder->root, NO_INDEX, 1};
	map_deinit(&builder->child_by_parent_and_place);
}

// Sums come in the order of their stacks, but the parents and sites of those lie anywhere. Unless
// it is inlined, gcc drops a function that only prefetches.
static inline __attribute__((always_inline)) void prefetch_after(const struct builder *builder,
								 uint32_t stack)
{
	const struct profile *profile = builder->answer->view.profile;
	size_t far = (size_t)stack + PREFETCH_NODES, near = (size_t)stack + PREFETCH_NODES / 2;
	if (far >= profile->stacks.count)
		return;
	__builtin_prefetch(&builder->sites.list.items[builder->leaf_of_stack[far]].place);
	if (builder->leaves_only)
		return;
	__builtin_prefetch(&builder->of_stack[profile->stacks.items[far].parent]);
	__builtin_prefetch(&builder->sites.of_frame[profile->stacks.items[far].frame]);
	uint32_t node = builder->of_stack[profile->stacks.items[near].parent].node;
	if (node < builder->eldest_of_node.count)
		__builtin_prefetch(&builder->eldest_of_node.items[node]);
}

static bool add_sum(void *taker, const struct stack_sum *sum)
{
	struct builder *builder = taker;
	struct answer *answer = builder->answer;
	uint32_t leaf = builder->leaf_of_stack[sum->stack];
	prefetch_after(builder, sum->stack);
	enter_context(builder, sum->context);
	uint32_t stack = builder->leaves_only ? STACK_ROOT : sampled_stack(sum->stack);
	struct position at = place_stack(builder, stack);
	if (leaf != builder->sites.innermost_of_stack[stack])
		at = descend(builder, at, place_of(builder, leaf));
	amounts_add(&answer->nodes.items[at.node].costs.self, &sum->amounts);
	return !builder->root || answer->nodes.count <= builder->most_nodes;
}

static struct error *add_samples(struct builder *builder, const struct query *query)
{
	struct answer *answer = builder->answer;
	const struct profile *profile = answer->view.profile;
	size_t stacks = profile->stacks.count;
	scoped_free uint32_t *places = xcalloc(stacks, sizeof(*places));
	scoped_free struct stack_weights *weights = xcalloc(stacks, sizeof(*weights));
	for (uint32_t stack = 0; stack < stacks; stack++) {
		uint32_t leaf = sites_leaf(&builder->sites, sampled_stack(stack));
		const struct known_site *known = &builder->sites.list.items[leaf];
		builder->leaf_of_stack[stack] = leaf;
		places[stack] = known->is_kept ? known->place : NO_INDEX;
	}
	struct summing summing = {
		places, builder->sites.places.entries.count, builder->leaves_only, weights, add_sum,
		builder};

	TRY(sum_samples(query, answer, &summing));
	for (uint32_t stack = 0; stack < stacks; stack++) {
		builder->sites.list.items[builder->leaf_of_stack[stack]].weight +=
			weights[stack].major;
		answer->weight_of_frame.items[profile->stacks.items[sampled_stack(stack)].frame] +=
			weights[stack].lead;
	}
	return NULL;
}

static inline __attribute__((always_inline)) void prefetch_node(const struct node *node)
{
	__builtin_prefetch(&node->first_child);
	__builtin_prefetch(&node->costs.total.of[0]);
	__builtin_prefetch(&node->costs.total.of[QUANTITIES - 1]);
}

// One backward sweep turns self into total, and links each node to its siblings.
static void link_and_total(struct answer *answer)
{
	uint32_t first_root = NO_INDEX;
	for (uint32_t index = (uint32_t)answer->nodes.count; index-- > 0;) {
		struct node *node = &answer->nodes.items[index];
		if (index >= PREFETCH_NODES && node[-PREFETCH_NODES].parent != NO_INDEX)
			prefetch_node(&answer->nodes.items[node[-PREFETCH_NODES].parent]);
		struct node *parent =
			node->parent == NO_INDEX ? NULL : &answer->nodes.items[node->parent];
		uint32_t *first_sibling = parent ? &parent->first_child : &first_root;
		node->next_sibling = *first_sibling;
		*first_sibling = index;
		amounts_add(&node->costs.total, &node->costs.self);
		amounts_add(parent ? &parent->costs.total : &answer->total, &node->costs.total);
	}
}

static struct error *build_tree(const struct query *query, struct answer *answer)
{
	size_t stacks = answer->view.profile->stacks.count;
	scoped(builder) struct builder builder = {
		.answer = answer,
		.leaves_only =
			query->shape == TREE_LEAVES || !grouping_part(&query->grouping, true).count,
		// A module that calls itself, or a line seen from two scopes, is no recursion.
		.merges_repeats = query->shape == TREE_COMPACT ||
				  !grouping_has(&query->grouping, DIMENSION_FUNCTION),
		.of_stack = xcalloc(stacks, sizeof(struct position)),
		.leaf_of_stack = xcalloc(stacks, sizeof(uint32_t)),
		.most_nodes = query_most_nodes(query),
	};
	// Growing would copy them again and again.
	vec_reserve(&answer->nodes, builder.leaves_only ? 0 : stacks);
	TRY(sites_init(&builder.sites, query, &answer->view));
	TRY(add_samples(&builder, query));
	count_calls(query, &answer->view);
	if (query->with_called && query->modes.loops != LOOPS_ONLY)
		add_called_nodes(&builder.sites, answer);
	sites_choose_places(&builder.sites, answer);
	return NULL;
}

static bool can_regroup(const struct query *query, const struct answer *from,
			const struct answer *answer)
{
	unsigned wanted = origin_columns(&(struct query){query->grouping});
	return from->origin_columns && !(wanted & ~from->origin_columns) &&
	       answer->has_companions == from->has_companions;
}

// Each context is a root with one node under it, for all its code.
static void regroup(const struct query *query, const struct answer *from, struct answer *answer)
{
	struct query unfiltered = {query->grouping};
	scoped(origins) struct origins origins;
	origins_init(&origins, &unfiltered, &answer->view);
	vec_push(&answer->places, OUTSIDE_ANY_LOOP);
	vec_for_each(sum, &from->of_origin) {
		uint32_t number = origins_find(&origins, sum->origin);
		struct known_origin *known = &origins.list.items[number];
		uint32_t root = 2 * known->context;
		if (root == answer->nodes.count) {
			vec_push(&answer->nodes, (struct node){NO_INDEX, NO_INDEX, NO_INDEX,
							       known->context, NO_INDEX, 1});
			vec_push(&answer->nodes,
				 (struct node){root, NO_INDEX, NO_INDEX, known->context, 0, 1});
		}
		known->weight += major_weight(&sum->amounts);
		amounts_add(&answer->nodes.items[root + 1].costs.self, &sum->amounts);
	}
	origins_choose_contexts(&origins, answer);
}

struct error *query_run(const struct catalog *catalog, const struct query *query,
			struct answer *answer)
{
	*answer = (struct answer){.has_companions =
					  query->with_companions && catalog->summed.count > 1};
	view_init(&answer->view, catalog, query->modes);
	vec_resize(&answer->weight_of_frame, catalog->profile->frames.count);
	bool shows_code = !query->lacks_frames || query->with_called ||
			  grouping_part(&query->grouping, true).count;
	if (!shows_code && query->earlier && can_regroup(query, query->earlier, answer)) {
		regroup(query, query->earlier, answer);
	} else if (shows_code || filters_test_code(&query->filters)) {
		TRY(build_tree(query, answer));
	} else {
		TRY(sum_samples(query, answer, NULL));
		regroup(query, answer, answer);
	}
	link_and_total(answer);
	return NULL;
}

struct point answer_point(const struct answer *answer, uint32_t node)
{
	const struct node *known = &answer->nodes.items[node];
	return (struct point){known->place == NO_INDEX ? OUTSIDE_ANY_LOOP
						       : answer->places.items[known->place],
			      answer->contexts.items[known->context]};
}

bool answer_walk(const struct answer *answer, struct node_walk *walk)
{
	if (walk->node == NO_INDEX) {
		walk->node = 0;
		return answer->nodes.count;
	}
	const struct node *node = &answer->nodes.items[walk->node];
	uint32_t next = walk->is_leaving ? node->next_sibling : node->first_child;
	if (next != NO_INDEX)
		*walk = (struct node_walk){next};
	else
		*walk = (struct node_walk){walk->is_leaving ? node->parent : walk->node, true};
	return walk->node != NO_INDEX;
}
