#include "binary/isa/routes.h"

void routes_extend(struct routes *routes)
{
	struct listing *listing = routes->listing;
	size_t done = routes->of.count;
	for (size_t at = done; at < listing->instructions.count; at++) {
		struct instruction next = listing->instructions.items[at];
		uint32_t target = instruction_is_direct_jump(&next)
					  ? listing_follow(listing, next.target)
					  : NO_INSTRUCTION;
		if (routes->of.count < listing->instructions.count)
			vec_resize(&routes->of, listing->instructions.count);
		routes->of.items[at].target = target;
		routes->has_computed_jump |= next.flow == FLOW_JUMP_COMPUTED;
		routes->has_return |= next.flow == FLOW_RETURN;
		if (target == NO_INSTRUCTION)
			continue;
		routes->of.items[target].is_target = true;
		routes->of.items[target].is_entered_from_afar |=
			listing_part_at(listing, next.address) !=
			listing_part_at(listing, next.target);
	}
}

static void add_landing_pad(struct routes *routes, const struct landing_pad *pad)
{
	struct listing *listing = routes->listing;
	uint32_t landing = listing_find(listing, pad->address);
	if (landing == NO_INSTRUCTION)
		return;
	routes->of.items[landing].is_target = true;
	for (uint32_t at = listing_find(listing, pad->calls.start);
	     at < listing->instructions.count && budget_spend(&listing->budget, 1); at++) {
		const struct instruction *next = &listing->instructions.items[at];
		if (!range_contains(pad->calls, next->address))
			break;
		if (instruction_is_call(next))
			routes->of.items[at].target = landing;
	}
}

// In a stripped file a cold part passes for a function. It is jumped to from the true one, which
// by now has been added as a part.
static uint32_t true_entry(const struct routes *routes, size_t given_parts, uint32_t given_entry)
{
	const struct listing *listing = routes->listing;
	if (given_entry == NO_INSTRUCTION)
		return 0;
	if (listing->parts.count > given_parts &&
	    routes->of.items[given_entry].is_entered_from_afar)
		return listing->parts.items[given_parts].first;
	return given_entry;
}

void routes_init(struct routes *routes, struct listing *listing, const struct function_code *code)
{
	*routes = (struct routes){listing, .returns = {listing->image, &listing->budget}};
	size_t given_parts = listing->parts.count;
	routes_extend(routes);
	for (size_t i = 0; i < code->pad_count; i++)
		add_landing_pad(routes, &code->pads[i]);
	routes->entry = true_entry(routes, given_parts, listing_find(listing, code->entry));
	routes->of.items[routes->entry].is_target = true;
}

void routes_deinit(struct routes *routes)
{
	vec_deinit(&routes->of);
	vec_deinit(&routes->tables);
	vec_deinit(&routes->cases);
	return_finder_deinit(&routes->returns);
}

// Looking into every callee would cost more than all the rest. Code that nothing else leads to
// must be there for the call to return to, so only calls before a label need it.
static bool call_falls_through(struct routes *routes, uint32_t at)
{
	const struct listing *listing = routes->listing;
	const struct instruction *call = &listing->instructions.items[at];
	const struct instruction_route *next = &routes->of.items[at + 1];
	// A cold part is a row of error paths. Some end in a call that only the compiler knew to be
	// final, by its arguments.
	if (next->is_entered_from_afar &&
	    listing_part_at(listing, call->address) !=
		    listing_part_at(listing, listing->instructions.items[routes->entry].address))
		return false;
	// Code that never returns may be a cold part on its own, whose labels are unknown.
	bool before_label = next->is_target || call[1].flow == FLOW_PADDING || !routes->has_return;
	return !before_label || call_returns(&routes->returns, call);
}

bool routes_fall_through(struct routes *routes, uint32_t at)
{
	const struct instruction *here = &routes->listing->instructions.items[at];
	if (at + 1 == routes->of.count || here[1].address != here->address + here->size)
		return false;
	if (instruction_is_call(here))
		return call_falls_through(routes, at);
	return here->flow == FLOW_NEXT || here->flow == FLOW_PADDING || here->flow == FLOW_BRANCH;
}
