// A module's code, cut into functions, and every way into it that the file shows.
#pragma once

#include "base/address_range.h"
#include "base/error.h"
#include "binary/elf/image.h"
#include "binary/isa/isa.h"
#include "binary/symbols/elf_file.h"

// Jumps to this many bytes at the start of a function are remembered one by one.
enum { NEAR_ENTRY_BYTES = 64 };

// What is known of a byte of code.
enum mark {
	MARK_INSTRUCTION = 1 << 0, // one starts here
	MARK_NEAR_ENTRY = 1 << 1,
	MARK_PINNED = 1 << 2,	   // control comes here in a way that cannot be redirected
	MARK_LOOPED = 1 << 3,	   // and perhaps from the same function
	MARK_FALLEN_INTO = 1 << 4, // the code before runs on into this piece
	MARK_MOVED = 1 << 5,	   // to a trampoline
};

// A function's body, or some other run of code with a name or an unwind entry.
struct piece {
	uint64_t start, end;
	uint64_t entry;	     // of the function that it belongs to
	const char *why_not; // NULL unless it looks like a function and cannot be counted
	bool is_code;	     // for certain, and all of it was decoded
	bool has_computed_jump;
};

// A direct call or jump, in certain code, to a byte near an entry.
struct transfer {
	uint32_t target, source;
};

struct code_map {
	struct elf_file file;
	struct elf_image image;
	bool has_fixed_address;
	VEC(struct address_range) sections; // of code
	struct address_range span;	    // of them all
	uint8_t *marks;
	VEC(struct piece) pieces;	// sorted and disjoint
	VEC(struct transfer) transfers; // sorted by target
	VEC(uint64_t) resolvers;	// of indirect functions
};

// Finds the pieces, with the help of the system's debug files. `root` is as in struct trace_module.
// It takes over fd. The map must be zero, and needs its deinit after a failure too.
struct error *code_map_init(struct code_map *map, int fd, const char *path, const char *root);
void code_map_deinit(struct code_map *map);

// From an address to the end of its segment; empty if there is none.
struct bytes code_map_bytes(const struct code_map *map, uint64_t address);
// Bytes that are missing decode as a trap.
struct instruction code_map_decode(const struct code_map *map, uint64_t address);
// NULL between pieces.
struct piece *code_map_piece_at(const struct code_map *map, uint64_t address);
// Where calls of the function are counted: after an endbr64, which must stay in place.
uint64_t code_map_head(const struct code_map *map, uint64_t entry);
// Whether the direct call or jump, to a function's entry or head, is a call of it and not a loop.
bool code_map_is_call(const struct code_map *map, const struct instruction *transfer);

static inline uint8_t code_map_marks(const struct code_map *map, uint64_t address)
{
	return range_contains(map->span, address) ? map->marks[address - map->span.start] : 0;
}

static inline void code_map_mark(struct code_map *map, uint64_t address, unsigned marks)
{
	if (range_contains(map->span, address))
		map->marks[address - map->span.start] |= marks;
}

static inline bool piece_is_function(const struct piece *piece)
{
	return piece->entry == piece->start && !piece->why_not;
}
