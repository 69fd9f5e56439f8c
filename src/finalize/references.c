#include "finalize/references.h"

#include "base/cleanup.h"
#include "finalize/loops.h"

struct finder {
	struct code_image image;
	const struct routine *routine;
	bool has_flow;
	struct flow_graph flow;
};

static void finder_deinit(struct finder *finder)
{
	if (finder->has_flow)
		flow_graph_deinit(&finder->flow);
}

// Only what the instruction's own block does to the register holds on every way there.
static uint64_t slot_of_register(struct finder *finder, uint64_t address)
{
	if (!finder->image.isa->find_slot)
		return 0;
	if (!finder->has_flow)
		routine_flow_graph(&finder->image, finder->routine, &finder->flow);
	finder->has_flow = true;
	const struct flow_graph *flow = &finder->flow;
	uint32_t at = listing_find(&flow->listing, address);
	if (at == NO_INSTRUCTION)
		return 0;
	uint32_t first = flow->blocks.items[flow->block_of[at]].first;
	return finder->image.isa->find_slot(
		&finder->image, flow->listing.instructions.items[first].address, address);
}

void find_references(const struct binary *binary, const struct routine *routine,
		     code_reference_list *out)
{
	scoped(finder) struct finder finder = {code_image_of(binary), routine};
	size_t budget = LISTING_MOST_BYTES;
	vec_for_each(range, &routine->ranges) {
		if (!finder.image.isa || !budget_spend(&budget, range->end - range->start))
			return;
		struct linear_sweep sweep = sweep_of(&finder.image, *range);
		for (struct instruction in; sweep_next(&sweep, &in);) {
			if (in.flow == FLOW_CALL_COMPUTED || in.flow == FLOW_JUMP_COMPUTED)
				in.target = slot_of_register(&finder, in.address);
			bool stays = instruction_is_direct_jump(&in) &&
				     range_contains(*range, in.target);
			if (in.target && !stays)
				vec_push(out, (struct code_reference){
						      in.address, in.target,
						      in.flow == FLOW_CALL ||
							      instruction_is_direct_jump(&in)});
		}
	}
}
