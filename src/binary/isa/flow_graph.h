// The control-flow graph of one function, from its machine code alone.
#pragma once

#include "binary/isa/listing.h"
#include "binary/isa/loop_forest.h"

// A run of instructions with one way in, at the top. A call that returns does not end it.
//
// A jump table is a block too, with no instructions, between the jumps that use it and their
// targets; `first` is then one of those jumps. An interpreter whose handlers all end in a computed
// goto thus comes out as one loop, with as many edges as handlers.
struct basic_block {
	uint32_t first, count;
};

struct flow_graph {
	struct listing listing;
	VEC(struct basic_block) blocks;
	uint32_t *block_of;   // by instruction
	struct digraph graph; // of blocks
};

struct function_code {
	uint64_t entry;
	const struct address_range *parts; // the body first
	size_t part_count;
	const struct landing_pad *pads;
	size_t pad_count;
};

// It keeps a pointer to the image. Code that is not in the file gives a graph without blocks.
void flow_graph_init(struct flow_graph *flow, const struct code_image *image,
		     const struct function_code *code);
void flow_graph_deinit(struct flow_graph *flow);
