#include "language/jit/jit_pieces.h"

#include "base/macros.h"

enum {
	BLOCK_BYTES = 1024,
	MOST_PIECE_BYTES = 1 << 20,
	// Past this many, all are forgotten, which keeps a long run's memory flat.
	MOST_LINKS = 1 << 21,
	MOST_STEPS = 1024,
};

void jit_pieces_deinit(struct jit_pieces *pieces)
{
	vec_deinit(&pieces->all);
	vec_deinit(&pieces->links);
	map_deinit(&pieces->link_by_block);
}

void jit_pieces_add(struct jit_pieces *pieces, struct jit_piece piece)
{
	if (pieces->links.count >= MOST_LINKS)
		jit_pieces_deinit(pieces);
	if (!piece.size || piece.size > UINT64_MAX - piece.start ||
	    (!piece.rules_offset && !pieces->all.count))
		return;
	uint64_t last = piece.start + MIN(piece.size, (uint64_t)MOST_PIECE_BYTES) - 1;
	size_t links_before = pieces->links.count;
	for (uint64_t block = piece.start / BLOCK_BYTES; block <= last / BLOCK_BYTES; block++) {
		struct jit_piece_link link = {(uint32_t)pieces->all.count,
					      map_get(&pieces->link_by_block, block)};
		if (piece.rules_offset || link.earlier != MAP_NONE)
			map_put(&pieces->link_by_block, block,
				(uint32_t)vec_push(&pieces->links, link));
	}
	if (pieces->links.count > links_before)
		vec_push(&pieces->all, piece);
}

const struct jit_piece *jit_pieces_find(const struct jit_pieces *pieces, uint64_t address,
					int64_t time_ns)
{
	uint32_t link = map_get(&pieces->link_by_block, address / BLOCK_BYTES);
	for (size_t steps = 0; link != MAP_NONE && steps < MOST_STEPS; steps++) {
		const struct jit_piece *piece = &pieces->all.items[pieces->links.items[link].piece];
		if (piece->since_ns <= time_ns && address - piece->start < piece->size)
			return piece;
		link = pieces->links.items[link].earlier;
	}
	return NULL;
}
