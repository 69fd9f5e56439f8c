#include "binary/isa/flow_graph.h"

#include "base/cleanup.h"
#include "binary/isa/routes.h"

static void add_edge(struct flow_graph *flow, uint32_t from, uint32_t to)
{
	vec_push(&flow->graph.edges, (struct edge){from, to});
}

// Also adds the edges by which one block runs into the next.
static void split_into_blocks(struct flow_graph *flow, struct routes *routes)
{
	bool reached_from_above = false, after_branch = false;
	for (uint32_t at = 0; at < routes->of.count; at++) {
		if (!reached_from_above || after_branch || routes->of.items[at].is_target) {
			uint32_t block =
				(uint32_t)vec_push(&flow->blocks, (struct basic_block){at, 0});
			if (reached_from_above)
				add_edge(flow, block - 1, block);
		}
		vec_last(&flow->blocks).count++;
		flow->block_of[at] = (uint32_t)flow->blocks.count - 1;
		reached_from_above = routes_fall_through(routes, at);
		after_branch = flow->listing.instructions.items[at].flow == FLOW_BRANCH;
	}
}

static void add_jumps(struct flow_graph *flow, const struct routes *routes)
{
	uint32_t first_table = (uint32_t)flow->blocks.count;
	for (uint32_t at = 0; at < routes->of.count; at++) {
		uint32_t target = routes->of.items[at].target;
		if (target == NO_INSTRUCTION)
			continue;
		bool is_table = flow->listing.instructions.items[at].flow == FLOW_JUMP_COMPUTED;
		add_edge(flow, flow->block_of[at],
			 is_table ? first_table + target : flow->block_of[target]);
	}
	vec_for_each(table, &routes->tables) {
		uint32_t block =
			(uint32_t)vec_push(&flow->blocks, (struct basic_block){table->jump, 0});
		for (uint32_t i = 0; i < table->count; i++)
			add_edge(flow, block,
				 flow->block_of[routes->cases.items[table->first + i]]);
	}
}

void flow_graph_init(struct flow_graph *flow, const struct code_image *image,
		     const struct function_code *code)
{
	*flow = (struct flow_graph){.listing = {image}};
	for (size_t i = 0; i < code->part_count; i++)
		listing_add_part(&flow->listing, code->parts[i]);
	if (!flow->listing.parts.count)
		return;

	scoped(routes) struct routes routes = {0};
	routes_init(&routes, &flow->listing, code);
	routes_find_tables(&routes);
	flow->block_of = xreallocarray(NULL, routes.of.count, sizeof(*flow->block_of));
	split_into_blocks(flow, &routes);
	add_jumps(flow, &routes);
	flow->graph.node_count = (uint32_t)flow->blocks.count;
	flow->graph.entry = flow->block_of[routes.entry];
}

void flow_graph_deinit(struct flow_graph *flow)
{
	listing_deinit(&flow->listing);
	vec_deinit(&flow->blocks);
	free(flow->block_of);
	vec_deinit(&flow->graph.edges);
}
