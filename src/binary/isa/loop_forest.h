// The loops of a directed graph, and how they nest.
//
// An outermost loop is a strongly connected region with a cycle. Its header is the node at which a
// depth-first search first enters it, and the loops inside it are those that are left without the
// header. So a region with several entries is a loop like any other: Havlak's forest.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

#define NO_LOOP UINT32_MAX

struct edge {
	uint32_t from, to;
};

// The search starts at `entry`, and then at each node still unseen; it takes edges in this order.
struct digraph {
	uint32_t node_count, entry;
	VEC(struct edge) edges;
};

struct loop {
	uint32_t header;
	uint32_t parent; // NO_LOOP, or an earlier loop
	// It and the loops inside it have `size` ranks in a row, starting with its own.
	uint32_t rank, size;
};

struct loop_forest {
	VEC(struct loop) loops;
	uint32_t *loop_of; // the innermost loop of each node, or NO_LOOP
};

// Takes almost linear time, and no stack that grows with the graph.
void loop_forest_init(struct loop_forest *forest, const struct digraph *graph);
void loop_forest_deinit(struct loop_forest *forest);

// Whether the node is in the loop, or in one inside it.
bool loop_holds(const struct loop_forest *forest, uint32_t loop, uint32_t node);
