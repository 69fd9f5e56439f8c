#include "binary/isa/returns.h"

#include "binary/isa/final_calls.h"

enum { MOST_TAIL_CALLS = 4, STUB_BYTES = 16 };

void return_finder_deinit(struct return_finder *finder)
{
	map_deinit(&finder->known);
}

static bool target_returns(struct return_finder *finder, const struct instruction *transfer,
			   unsigned depth);

static bool body_returns(struct return_finder *finder, struct address_range body, unsigned depth)
{
	bool runs_off_the_end = true, is_first = true;
	struct linear_sweep sweep = sweep_of(finder->image, body);
	for (struct instruction next; sweep_next(&sweep, &next);) {
		if (next.flow == FLOW_RETURN || next.flow == FLOW_JUMP_COMPUTED ||
		    !budget_spend(finder->budget, 1))
			return true;
		bool leaves = next.flow == FLOW_JUMP_SLOT || (instruction_is_direct_jump(&next) &&
							      !range_contains(body, next.target));
		if (leaves &&
		    (depth == MOST_TAIL_CALLS || target_returns(finder, &next, depth + 1)))
			return true;
		// The rest of an import's stub only binds it.
		if (is_first && next.flow == FLOW_JUMP_SLOT)
			return false;
		if (next.flow != FLOW_PADDING) {
			runs_off_the_end = next.flow == FLOW_NEXT || next.flow == FLOW_BRANCH;
			is_first = false;
		}
	}
	return runs_off_the_end;
}

// A stub of position-independent 32-bit code finds its slot through a register.
static bool is_computed_stub(const struct code_image *image, struct address_range body)
{
	if (image->isa != &isa_i386 || body.end - body.start > STUB_BYTES)
		return false;
	struct linear_sweep sweep = sweep_of(image, body);
	for (struct instruction next; sweep_next(&sweep, &next);) {
		if (next.flow != FLOW_NEXT && next.flow != FLOW_PADDING)
			return next.flow == FLOW_JUMP_COMPUTED;
	}
	return false;
}

static bool judge(struct return_finder *finder, uint64_t target, bool is_slot, unsigned depth)
{
	const struct code_image *image = finder->image;
	const char *name = image->callee_name(image->binary, target);
	uint64_t start = is_slot && !name ? image->pointer_at(image->binary, target) : target;
	struct address_range body;
	bool has_body = image->function_bounds(image->binary, start, &body) &&
			body.start == start && !is_computed_stub(image, body);
	// A program may have an err() of its own, but names that start with '_' are reserved.
	if (name && (!has_body || *name == '_') && is_final_call(name))
		return false;
	return !has_body || body_returns(finder, body, depth);
}

static bool target_returns(struct return_finder *finder, const struct instruction *transfer,
			   unsigned depth)
{
	uint32_t returns = map_get(&finder->known, transfer->target);
	if (returns == MAP_NONE) {
		bool is_slot = transfer->flow == FLOW_CALL_SLOT || transfer->flow == FLOW_JUMP_SLOT;
		returns = judge(finder, transfer->target, is_slot, depth);
		map_put(&finder->known, transfer->target, returns);
	}
	return returns;
}

bool call_returns(struct return_finder *finder, const struct instruction *call)
{
	return call->flow == FLOW_CALL_COMPUTED || target_returns(finder, call, 0);
}
