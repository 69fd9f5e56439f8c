// Follows every path through x86-64 code from one address, without running it. What the registers
// and the stack hold is known in terms of what they held there.
#pragma once

#include "base/map.h"
#include "binary/elf/image.h"
#include "binary/isa/x86_moves.h"

// A module's instructions, each decoded once. Zero, with `image` set, is ready.
struct decoded_code {
	const struct elf_image *image;
	struct map by_address;
	VEC(struct x86_moves) instructions;
	// The bytes that were read last, since a read costs more than decoding.
	uint64_t window_start;
	size_t window_bytes;
	uint8_t window[1024];
};

void decoded_code_deinit(struct decoded_code *code);
// A trap, if the module has no code there.
struct x86_moves decoded_code_at(struct decoded_code *code, uint64_t address);

// Symbols below X86_REGISTERS are what those registers held at the start.
enum { SYMBOL_UNKNOWN = X86_REGISTERS, FIRST_MADE_SYMBOL };

struct value {
	uint32_t symbol;
	int32_t offset;
};

static inline bool value_equals(struct value a, struct value b)
{
	return a.symbol == b.symbol && a.offset == b.offset;
}

// How far a path can be trusted to be one that the program can take. Compilers put unrelated code
// after a call that never returns.
enum doubt {
	DOUBT_NONE,   // it has passed no call
	DOUBT_SLIGHT, // only calls of functions that can return
	DOUBT_REAL,   // a call of which that is not known
	DOUBTS
};

struct path {
	uint64_t address;
	struct value registers[X86_REGISTERS + 1];
	uint64_t table;	     // the latest that an instruction named
	uint32_t last_store; // 0 for none
	enum doubt doubt;
	struct value call_sp; // the stack pointer at its latest call; unknown before the first
	bool call_is_sure;    // nothing suggests that it does not return
};

struct stored_word {
	struct value address, value;
	uint32_t earlier;
};

struct explorer;

// Sees each instruction before it runs, and may raise the path's doubt. False ends the path.
typedef bool path_visitor(void *context, struct path *path, const struct x86_moves *instruction);

// Zero, with the first three set, is ready.
struct explorer {
	struct decoded_code *code;
	path_visitor *visit;
	void *context;
	VEC(struct path) waiting[DOUBTS];
	struct map arrival_by_address, symbol_by_source;
	VEC(struct value) arrivals; // the stack pointer on first reaching an instruction
	// For each made symbol, the address that it was loaded from; unknown for a stack pointer
	// that was rounded or worked out.
	VEC(struct value) sources;
	VEC(struct stored_word) stores; // of all paths, each of which has a chain
	size_t work;
	bool sp_varies; // two paths met with different stack pointers, as after alloca()
	bool is_over;	// the visitor may set it; also set when the work passes its limit
};

void explorer_deinit(struct explorer *explorer);
// The path that starts at the address. The caller may amend it before explorer_follow.
struct path *explorer_start(struct explorer *explorer, uint64_t address, enum doubt doubt);
// Follows the paths of this doubt, each to code that was seen before. Call it for each in turn.
void explorer_follow(struct explorer *explorer, enum doubt doubt);

// The path's latest store to the address, or NULL.
const struct stored_word *explorer_store_at(struct explorer *explorer, const struct path *path,
					    struct value address);
// Whether the value's symbol is a word that memory held at the start, and where.
bool explorer_source_of(const struct explorer *explorer, struct value value, struct value *address);
