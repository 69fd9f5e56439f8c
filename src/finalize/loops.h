// Finds the instruction, basic block and loops of addresses in a function, and the statement in the
// source that each of those loops came from.
#pragma once

#include "binary/isa/flow_graph.h"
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

typedef VEC(struct code_loop) code_loop_list; // only those that hold a place

struct code_place {
	uint64_t address; // given as any byte of an instruction, and changed to its start
	uint64_t block;	  // 0 if unknown
	uint32_t loop;	  // the innermost, or NO_INDEX
};

// Fills in the places, and `out`, which must be empty. Several threads may call it at once.
void find_loops(const struct binary *binary, const struct routine *routine,
		struct code_place *places, size_t count, code_loop_list *out);

// These join what is known of a file's functions to the study of machine code, which reads no file.
// The image's `isa` is NULL if the file's code cannot be decoded.
struct code_image code_image_of(const struct binary *binary);
void routine_flow_graph(const struct code_image *image, const struct routine *routine,
			struct flow_graph *flow);
