// The instructions of a function, which may lie in several parts.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "binary/isa/code_image.h"

#define NO_INSTRUCTION UINT32_MAX

// Code past these is left out, and so has neither blocks nor loops.
enum { LISTING_MOST_PARTS = 1024, LISTING_MOST_BYTES = 16 << 20 };

struct listing_part {
	struct address_range range;
	uint32_t first, count;
};

// Zero, with `image` set, is empty.
struct listing {
	const struct code_image *image;
	VEC(struct listing_part) parts;
	VEC(struct instruction) instructions; // part after part
	size_t bytes;
	size_t budget;	      // grows with each part
	struct map strangers; // the starts of functions that were found not to be parts
};

void listing_deinit(struct listing *listing);

void listing_add_part(struct listing *listing, struct address_range range);
// NULL outside the function.
const struct listing_part *listing_part_at(const struct listing *listing, uint64_t address);
// The index of the instruction that holds the address, or NO_INSTRUCTION.
uint32_t listing_find(const struct listing *listing, uint64_t address);
// The same for the target of a jump. Code elsewhere that jumps back into the function is first
// added to it: that is all that shows a cold part in a stripped file.
uint32_t listing_follow(struct listing *listing, uint64_t target);
