#include "base/cleanup.h"
#include "binary/isa/loop_forest.h"

#include <setjmp.h>
#include <stdbool.h>

#include <cmocka.h>

enum { MOST_NODES = 64, GRAPHS = 20000, HUGE = 500000 };

// The definition, with a set of nodes as the bits of a word.
struct reference {
	const struct digraph *graph;
	uint64_t seen;
	VEC(uint32_t) preorder;
	uint32_t header_around[MOST_NODES]; // the innermost, or NO_LOOP
	uint64_t region[MOST_NODES];	    // of the loop that it heads, or 0
};

static uint64_t bit(uint32_t node)
{
	return UINT64_C(1) << node;
}

static void search(struct reference *reference, uint32_t node)
{
	if (reference->seen & bit(node))
		return;
	reference->seen |= bit(node);
	vec_push(&reference->preorder, node);
	vec_for_each(edge, &reference->graph->edges) {
		if (edge->from == node)
			search(reference, edge->to);
	}
}

// By one edge or more, without leaving `within`.
static uint64_t reachable(const struct digraph *graph, uint32_t node, uint64_t within,
			  bool forwards)
{
	uint64_t found = 0;
	for (uint64_t before = 1 + found; before != found;) {
		before = found;
		vec_for_each(edge, &graph->edges) {
			if ((found | bit(node)) & bit(forwards ? edge->from : edge->to))
				found |= bit(forwards ? edge->to : edge->from) & within;
		}
	}
	return found;
}

static void find_regions(struct reference *reference, uint64_t within, uint32_t around)
{
	vec_for_each(node, &reference->preorder) {
		if (!(within & bit(*node)))
			continue;
		uint64_t region = reachable(reference->graph, *node, within, true) &
				  reachable(reference->graph, *node, within, false);
		reference->header_around[*node] = around;
		reference->region[*node] = region;
		find_regions(reference, region & ~bit(*node), *node);
		within &= ~region;
	}
}

static uint32_t header_of(const struct loop_forest *forest, uint32_t loop)
{
	return loop == NO_LOOP ? NO_LOOP : forest->loops.items[loop].header;
}

static void compare_with_reference(const struct digraph *graph)
{
	struct reference reference = {graph};
	search(&reference, graph->entry);
	for (uint32_t node = 0; node < graph->node_count; node++)
		search(&reference, node);
	find_regions(&reference, reference.seen, NO_LOOP);
	vec_deinit(&reference.preorder);

	scoped(loop_forest) struct loop_forest forest = {0};
	loop_forest_init(&forest, graph);
	for (uint32_t node = 0; node < graph->node_count; node++) {
		uint32_t loop = forest.loop_of[node];
		assert_int_equal(header_of(&forest, loop) == node, reference.region[node] != 0);
		if (reference.region[node]) {
			for (uint32_t other = 0; other < graph->node_count; other++)
				assert_int_equal(loop_holds(&forest, loop, other),
						 reference.region[node] >> other & 1);
			uint32_t parent = forest.loops.items[loop].parent;
			assert_true(parent == NO_LOOP || parent < loop);
			loop = parent;
		}
		assert_int_equal(header_of(&forest, loop), reference.header_around[node]);
	}
}

static void random_graphs_agree_with_the_definition(void **state)
{
	(void)state;
	unsigned short seed[] = {1, 2, 3};
	for (int round = 0; round < GRAPHS; round++) {
		uint32_t count = 1 + (uint32_t)nrand48(seed) % (round % 8 ? 12 : MOST_NODES);
		struct digraph graph = {count, (uint32_t)nrand48(seed) % count};
		// Half of them have a spine, as code does; the rest often fall into pieces.
		for (uint32_t node = 1; round % 2 && node < count; node++)
			vec_push(&graph.edges, (struct edge){node - 1, node});
		for (long edges = nrand48(seed) % (2 * count + 1); edges--;) {
			uint32_t from = (uint32_t)nrand48(seed) % count;
			vec_push(&graph.edges,
				 (struct edge){from, (uint32_t)nrand48(seed) % count});
		}
		compare_with_reference(&graph);
		vec_deinit(&graph.edges);
	}
}

// Every loop is also entered from the side, at the innermost: passing those entries from loop to
// loop would take quadratic time, and recursion would overflow the stack.
static void a_huge_irreducible_nest_is_found(void **state)
{
	(void)state;
	struct digraph graph = {2 * HUGE + 1};
	for (uint32_t node = 1; node <= HUGE; node++) {
		vec_push(&graph.edges, (struct edge){node - 1, node});
		vec_push(&graph.edges, (struct edge){HUGE, node});
		vec_push(&graph.edges, (struct edge){0, HUGE + node});
		vec_push(&graph.edges, (struct edge){HUGE + node, HUGE});
	}
	scoped(loop_forest) struct loop_forest forest = {0};
	loop_forest_init(&forest, &graph);
	vec_deinit(&graph.edges);
	assert_int_equal(forest.loops.count, HUGE);
	for (uint32_t loop = 0; loop < HUGE; loop++) {
		assert_int_equal(forest.loops.items[loop].header, loop + 1);
		assert_int_equal(forest.loops.items[loop].parent, loop ? loop - 1 : NO_LOOP);
		assert_int_equal(forest.loop_of[HUGE + 1 + loop], NO_LOOP);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_graphs_agree_with_the_definition),
		cmocka_unit_test(a_huge_irreducible_nest_is_found),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
