// Judges from the instructions of a loop whether it works on vectors.
#pragma once

#include "binary/isa/flow_graph.h"

// Zero is a loop without instructions.
struct loop_work {
	uint32_t blocks, instructions;
	uint32_t scalar_float, vector, vector_bits; // by enum operation
	uint8_t widest_vector, widest_vector_bits;  // in bytes
};

// Give it the loop's own blocks, without those of the loops inside it.
void loop_work_add(struct loop_work *work, const struct flow_graph *flow, struct basic_block block);
// "scalar", "vector 128-bit" and so on; a static string.
const char *loop_work_vectorization(const struct loop_work *work);
