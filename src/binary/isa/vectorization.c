#include "binary/isa/vectorization.h"

// Scalar loops have the odd vector instruction too, to copy a structure or add two of its fields at
// once. In a vector loop at least one instruction in so many works on whole vectors.
enum { SPARSEST_ARITHMETIC = 8, SPARSEST_COPYING = 4 };

void loop_work_add(struct loop_work *work, const struct flow_graph *flow, struct basic_block block)
{
	work->blocks++;
	for (uint32_t i = 0; i < block.count; i++) {
		const struct instruction *next = &flow->listing.instructions.items[block.first + i];
		work->instructions += next->flow != FLOW_PADDING;
		if (next->operation == OPERATION_SCALAR_FLOAT) {
			work->scalar_float++;
		} else if (next->operation == OPERATION_VECTOR) {
			work->vector++;
			work->widest_vector = MAX(work->widest_vector, next->vector_bytes);
		} else if (next->operation == OPERATION_VECTOR_BITS) {
			work->vector_bits++;
			work->widest_vector_bits =
				MAX(work->widest_vector_bits, next->vector_bytes);
		}
	}
}

// 0 for a scalar loop.
static unsigned width_in_bytes(const struct loop_work *work)
{
	if (work->scalar_float > work->vector)
		return 0;
	if (work->vector) {
		bool dense = (work->vector + work->vector_bits) * SPARSEST_ARITHMETIC >=
			     work->instructions;
		return dense ? work->widest_vector : 0;
	}
	bool only_copies =
		work->blocks == 1 && work->vector_bits * SPARSEST_COPYING >= work->instructions;
	return only_copies ? work->widest_vector_bits : 0;
}

const char *loop_work_vectorization(const struct loop_work *work)
{
	switch (width_in_bytes(work)) {
	case 8:
		return "vector 64-bit";
	case 16:
		return "vector 128-bit";
	case 32:
		return "vector 256-bit";
	case 64:
		return "vector 512-bit";
	case VECTOR_SCALABLE:
		return "vector scalable";
	default:
		return "scalar";
	}
}
