#include "binary/isa/pieces.h"

#include "base/cleanup.h"
#include "base/map.h"

enum { FUNCTION_ALIGNMENT = 16 };

// Instructions that run on into each other.
struct stretch {
	uint64_t start, end;
	uint32_t linked; // an earlier stretch of the same function, or itself
};

struct transfer {
	uint32_t from; // a stretch
	bool is_conditional;
	uint64_t target;
};

struct division {
	const struct isa *isa;
	uint64_t address;
	struct bytes code;
	struct map callees;
	VEC(struct stretch) stretches;
	VEC(struct transfer) transfers;
};

static void division_deinit(struct division *d)
{
	map_deinit(&d->callees);
	vec_deinit(&d->stretches);
	vec_deinit(&d->transfers);
}

static struct instruction decode_at(const struct division *d, size_t at)
{
	return isa_decode(d->isa, d->address + at,
			  (struct bytes){d->code.data + at, d->code.size - at});
}

static bool is_called(const struct division *d, uint64_t address)
{
	return map_get(&d->callees, address) != MAP_NONE;
}

static void find_callees(struct division *d)
{
	for (size_t at = 0; at < d->code.size;) {
		struct instruction next = decode_at(d, at);
		if (next.flow == FLOW_CALL && next.target - d->address < d->code.size)
			map_put(&d->callees, next.target, 0);
		at += next.size;
	}
}

static void find_stretches(struct division *d)
{
	enum { BETWEEN, INSIDE, AFTER_CALL, PADDED_CALL } state = BETWEEN;
	for (size_t at = 0; at < d->code.size;) {
		struct instruction next = decode_at(d, at);
		bool is_aligned = next.address % FUNCTION_ALIGNMENT == 0;
		bool is_padding = next.flow == FLOW_PADDING;
		at += next.size;
		// Padding after a call mostly shows that it does not return. An aligned function
		// may start with a landing mark, which counts as padding.
		if (is_called(d, next.address) || (state == PADDED_CALL && is_aligned) ||
		    (state == BETWEEN && (is_aligned || !is_padding)))
			vec_push(&d->stretches,
				 (struct stretch){next.address,
						  .linked = (uint32_t)d->stretches.count});
		else if (state == BETWEEN)
			continue;
		vec_last(&d->stretches).end = next.address + next.size;
		if (instruction_is_direct_jump(&next))
			vec_push(&d->transfers,
				 (struct transfer){(uint32_t)d->stretches.count - 1,
						   next.flow == FLOW_BRANCH, next.target});
		if (instruction_is_call(&next))
			state = AFTER_CALL;
		else if (is_padding)
			state = state >= AFTER_CALL && !is_aligned ? PADDED_CALL : INSIDE;
		else
			state = next.flow <= FLOW_BRANCH ? INSIDE : BETWEEN;
	}
}

static uint32_t first_linked(struct division *d, uint32_t number)
{
	struct stretch *all = d->stretches.items;
	while (all[number].linked != number)
		number = all[number].linked = all[all[number].linked].linked;
	return number;
}

// A plain jump to the start of a stretch may be a tail call, and links nothing.
static void link_stretches(struct division *d)
{
	vec_for_each(transfer, &d->transfers) {
		size_t count = vec_count_at_most(&d->stretches, start, transfer->target);
		const struct stretch *reached = count ? &d->stretches.items[count - 1] : NULL;
		if (!reached || transfer->target >= reached->end ||
		    is_called(d, transfer->target) ||
		    (transfer->target == reached->start && !transfer->is_conditional))
			continue;
		uint32_t a = first_linked(d, transfer->from),
			 b = first_linked(d, (uint32_t)count - 1);
		d->stretches.items[a > b ? a : b].linked = a > b ? b : a;
	}
}

void pieces_find(const struct isa *isa, uint64_t address, struct bytes code, piece_list *pieces)
{
	scoped(division) struct division d = {isa, address, code};
	find_callees(&d);
	find_stretches(&d);
	link_stretches(&d);
	for (uint32_t i = 0; i < d.stretches.count; i++) {
		const struct stretch *stretch = &d.stretches.items[i];
		if (i && first_linked(&d, i) == first_linked(&d, i - 1) &&
		    !is_called(&d, stretch->start))
			vec_last(pieces).end = stretch->end;
		else
			vec_push(pieces, (struct address_range){stretch->start, stretch->end});
	}
}
