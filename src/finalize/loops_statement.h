// Finds the statement in the source that a loop in the machine code came from.
#pragma once

#include "binary/isa/flow_graph.h"
#include "binary/symbols/routine.h"

// One of the blocks of a loop that lie in no loop inside it.
struct loop_block {
	struct basic_block block;
	uint32_t loop;
	bool leaves;	// it has an edge out of the loop
	bool goes_back; // it has an edge to the header
};

typedef VEC(struct loop_block) loop_block_list;

struct loop_statement {
	uint32_t call; // the one of the routine's calls whose source holds it
	const char *file;
	uint32_t line; // 0 if unknown
};

struct loop_statement loop_statement_of(const struct routine *routine,
					const struct listing *listing,
					const struct loop_block *blocks, size_t count);
