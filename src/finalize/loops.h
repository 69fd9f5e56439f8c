// Finds the instruction, basic block and loops of addresses in a function, and the statement in the
// source that each of those loops came from.
#pragma once

#include "binary/symbols/binary.h"
#include "store/result/profile.h"

struct code_loop {
	uint32_t parent; // NO_INDEX for an outermost loop; parents come first
	uint32_t call;	 // the one of the routine's calls whose source holds the loop
	const char *file;
	uint32_t line; // of the loop statement; 0 if unknown
	uint64_t header;
	const char *vectorization; // a static string
};

struct code_loops {
	VEC(struct code_loop) loops; // only those that hold a place
};

struct code_place {
	uint64_t address; // given as any byte of an instruction, and changed to its start
	uint64_t block;	  // 0 if unknown
	uint32_t loop;	  // the innermost, or NO_INDEX
};

void code_loops_deinit(struct code_loops *loops);

// Fills in the places, and `out`, which must be empty. Several threads may call it at once.
void find_loops(const struct binary *binary, const struct routine *routine,
		struct code_place *places, size_t count, struct code_loops *out);
