// Loops are collapsed from the inside out. An edge is held back until the search tree's nearest
// common ancestor of its ends is reached, since no loop below that can hold both; it is then
// followed once at most, however many loops it enters from the side.
#include "binary/isa/loop_forest.h"

#include "base/cleanup.h"

#define NONE UINT32_MAX

struct search_node {
	uint32_t rank;	 // in preorder; NONE until seen
	uint32_t merged; // towards the header of the outermost loop found around it so far
	uint32_t header; // of the innermost loop around it, not counting one that it heads
	bool is_header;
	// Lists of edges, linked through `next_edge`. An edge moves from each to the next.
	uint32_t outgoing, held_back, incoming;
};

struct loop_search {
	const struct edge *edges;
	uint32_t *next_edge;
	struct search_node *nodes;
	VEC(uint32_t) preorder;
	VEC(uint32_t) stack;
};

static void loop_search_deinit(struct loop_search *search)
{
	free(search->next_edge);
	free(search->nodes);
	vec_deinit(&search->preorder);
	vec_deinit(&search->stack);
}

static void push_edge(struct loop_search *search, uint32_t *list, uint32_t edge)
{
	search->next_edge[edge] = *list;
	*list = edge;
}

static uint32_t pop_edge(struct loop_search *search, uint32_t *list)
{
	uint32_t edge = *list;
	if (edge != NONE)
		*list = search->next_edge[edge];
	return edge;
}

static void enter(struct loop_search *search, uint32_t node)
{
	search->nodes[node].rank = (uint32_t)vec_push(&search->preorder, node);
	vec_push(&search->stack, node);
}

// The deepest node on the stack that was seen no later than `node`, which is in the same tree.
static uint32_t common_ancestor(const struct loop_search *search, uint32_t node)
{
	size_t low = 0, high = search->stack.count;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		if (search->nodes[search->stack.items[middle]].rank <= search->nodes[node].rank)
			low = middle;
		else
			high = middle;
	}
	return search->stack.items[low];
}

static void explore(struct loop_search *search, uint32_t root)
{
	struct search_node *nodes = search->nodes;
	if (nodes[root].rank == NONE)
		enter(search, root);
	while (search->stack.count) {
		uint32_t from = vec_last(&search->stack);
		uint32_t edge = pop_edge(search, &nodes[from].outgoing);
		if (edge == NONE) {
			search->stack.count--;
			continue;
		}
		uint32_t to = search->edges[edge].to;
		if (nodes[to].rank == NONE) {
			push_edge(search, &nodes[from].held_back, edge);
			enter(search, to);
		} else if (nodes[to].rank >= nodes[root].rank) {
			push_edge(search, &nodes[common_ancestor(search, to)].held_back, edge);
		}
	}
}

static uint32_t outermost(struct search_node *nodes, uint32_t node)
{
	while (nodes[node].merged != node)
		node = nodes[node].merged = nodes[nodes[node].merged].merged;
	return node;
}

// Walks backwards from the edges into `header`, which so far are its back edges alone.
static void collapse(struct loop_search *search, uint32_t header)
{
	struct search_node *nodes = search->nodes;
	for (uint32_t edge; (edge = pop_edge(search, &nodes[header].held_back)) != NONE;)
		push_edge(search, &nodes[outermost(nodes, search->edges[edge].to)].incoming, edge);

	nodes[header].is_header = nodes[header].incoming != NONE;
	vec_push(&search->stack, header);
	while (search->stack.count) {
		struct search_node *member = &nodes[search->stack.items[--search->stack.count]];
		for (uint32_t edge; (edge = pop_edge(search, &member->incoming)) != NONE;) {
			uint32_t from = outermost(nodes, search->edges[edge].from);
			if (from == header)
				continue;
			nodes[from].merged = nodes[from].header = header;
			vec_push(&search->stack, from);
		}
	}
}

static void rank_loops(struct loop *loops, size_t count)
{
	uint32_t outermost_size = 0;
	// At first a rank counts from the end of the parent's own.
	for (size_t i = count; i--;) {
		uint32_t *around =
			loops[i].parent == NO_LOOP ? &outermost_size : &loops[loops[i].parent].size;
		loops[i].rank = *around;
		*around += ++loops[i].size;
	}
	for (size_t i = 0; i < count; i++)
		loops[i].rank += loops[i].parent == NO_LOOP ? 0 : loops[loops[i].parent].rank + 1;
}

void loop_forest_init(struct loop_forest *forest, const struct digraph *graph)
{
	uint32_t count = graph->node_count;
	scoped(loop_search) struct loop_search search = {
		.edges = graph->edges.items,
		.next_edge = xreallocarray(NULL, graph->edges.count + 1, sizeof(uint32_t)),
		.nodes = xreallocarray(NULL, count + 1, sizeof(struct search_node)),
	};
	for (uint32_t node = 0; node < count; node++)
		search.nodes[node] =
			(struct search_node){NONE, node, NONE, false, NONE, NONE, NONE};
	for (uint32_t edge = (uint32_t)graph->edges.count; edge--;)
		push_edge(&search, &search.nodes[search.edges[edge].from].outgoing, edge);

	if (count)
		explore(&search, graph->entry);
	for (uint32_t node = 0; node < count; node++)
		explore(&search, node);
	for (size_t rank = search.preorder.count; rank--;)
		collapse(&search, search.preorder.items[rank]);

	*forest = (struct loop_forest){.loop_of = xcalloc(count + 1, sizeof(uint32_t))};
	vec_for_each(node, &search.preorder) {
		uint32_t header = search.nodes[*node].header;
		uint32_t loop = header == NONE ? NO_LOOP : forest->loop_of[header];
		if (search.nodes[*node].is_header)
			loop = (uint32_t)vec_push(&forest->loops, (struct loop){*node, loop});
		forest->loop_of[*node] = loop;
	}
	rank_loops(forest->loops.items, forest->loops.count);
}

void loop_forest_deinit(struct loop_forest *forest)
{
	vec_deinit(&forest->loops);
	free(forest->loop_of);
}

bool loop_holds(const struct loop_forest *forest, uint32_t loop, uint32_t node)
{
	const struct loop *loops = forest->loops.items;
	uint32_t inner = forest->loop_of[node];
	return inner != NO_LOOP && loops[inner].rank - loops[loop].rank < loops[loop].size;
}
