// The pieces of code for which a jitdump has unwind rules, and where each lay at any time.
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct jit_piece {
	uint64_t start, size;
	int64_t since_ns;
	// In the dump. A piece without rules is kept only to hide those that it replaced.
	uint64_t code_offset, rules_offset;
};

struct jit_piece_link {
	uint32_t piece, earlier;
};

// Zero is empty.
struct jit_pieces {
	VEC(struct jit_piece) all;
	VEC(struct jit_piece_link) links; // a chain for each block of addresses, latest first
	struct map link_by_block;
};

void jit_pieces_deinit(struct jit_pieces *pieces);

void jit_pieces_add(struct jit_pieces *pieces, struct jit_piece piece);
// The one that had the address at that time, or NULL. It lasts until the next is added.
const struct jit_piece *jit_pieces_find(const struct jit_pieces *pieces, uint64_t address,
					int64_t time_ns);
