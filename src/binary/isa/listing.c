#include "binary/isa/listing.h"

// In instructions decoded. Real functions use a small fraction of it.
enum { BUDGET_PER_PART = 1 << 16, BUDGET_PER_INSTRUCTION = 64 };

void listing_deinit(struct listing *listing)
{
	vec_deinit(&listing->parts);
	vec_deinit(&listing->instructions);
	map_deinit(&listing->strangers);
}

void listing_add_part(struct listing *listing, struct address_range range)
{
	struct linear_sweep sweep = sweep_of(listing->image, range);
	size_t bytes = sweep.left.size, first = listing->instructions.count;
	if (!bytes || bytes > LISTING_MOST_BYTES - listing->bytes ||
	    listing->parts.count == LISTING_MOST_PARTS || listing_part_at(listing, range.start))
		return;

	size_t count = 0;
	vec_reserve(&listing->instructions, first + bytes / 3 + 1);
	// Decoded in place: copying what was just stored field by field stalls the CPU.
	while (sweep_next(&sweep, &listing->instructions.items[first + count]))
		vec_reserve(&listing->instructions, first + ++count + 1);
	listing->instructions.count += count;
	vec_push(&listing->parts, (struct listing_part){{range.start, sweep.address},
							(uint32_t)first,
							(uint32_t)count});
	listing->bytes += bytes;
	listing->budget += BUDGET_PER_PART + BUDGET_PER_INSTRUCTION * count;
}

const struct listing_part *listing_part_at(const struct listing *listing, uint64_t address)
{
	vec_for_each(part, &listing->parts) {
		if (range_contains(part->range, address))
			return part;
	}
	return NULL;
}

uint32_t listing_find(const struct listing *listing, uint64_t address)
{
	const struct listing_part *part = listing_part_at(listing, address);
	if (!part)
		return NO_INSTRUCTION;
	struct {
		const struct instruction *items;
		size_t count;
	} run = {listing->instructions.items + part->first, part->count};
	return part->first + (uint32_t)vec_count_at_most(&run, address, address) - 1;
}

// Two functions that only jump to each other's starts are making tail calls.
static bool jumps_back(struct listing *listing, struct address_range other, uint64_t entered_at)
{
	struct address_range body = listing->parts.items[0].range;
	struct linear_sweep sweep = sweep_of(listing->image, other);
	for (struct instruction next;
	     sweep_next(&sweep, &next) && budget_spend(&listing->budget, 1);) {
		if (instruction_is_direct_jump(&next) && range_contains(body, next.target) &&
		    (next.target != body.start || entered_at != other.start))
			return true;
	}
	return false;
}

uint32_t listing_follow(struct listing *listing, uint64_t target)
{
	uint32_t found = listing_find(listing, target);
	const struct code_image *image = listing->image;
	struct address_range other;
	if (found != NO_INSTRUCTION || !image->function_bounds(image->binary, target, &other) ||
	    map_get(&listing->strangers, other.start) != MAP_NONE)
		return found;

	const char *name = image->callee_name(image->binary, target);
	if ((!name || strstr(name, ".cold")) && jumps_back(listing, other, target))
		listing_add_part(listing, other);
	map_put(&listing->strangers, other.start, true);
	return listing_find(listing, target);
}
