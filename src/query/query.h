// The one engine behind every report and export: it filters the samples, sums them by stack, and
// sweeps the stacks once into a call tree.
#pragma once

#include "query/filter.h"
enum tree_shape {
	TREE_LEAVES,  // only where the time was spent, directly under the roots: the fastest
	TREE_WHOLE,   // every caller too
	TREE_COMPACT, // the same, with a function that calls itself as one node
};

struct query {
	// Its dimensions of code name the nodes. The others divide the samples into contexts, each
	// with a root of its own.
	struct grouping grouping;
	struct filters filters; // not owned
	struct view_modes modes;
	enum tree_shape shape;
	bool by_name; // code that is called the same is the same, whatever its module or address
	bool with_companions; // of the lead
	// A function that was called gets a node under the root, even without any weight.
	bool with_called;
	// Refuses an answer that its contexts make too large for a server that stays in memory.
	bool is_bounded;
	bool lacks_frames; // the answer need not have `weight_of_frame`, which saves time
	// The answer also keeps its sums by these columns, if that is cheap.
	unsigned kept_columns;
	// One under the same filters and modes, or NULL. If it has kept the columns that this query
	// groups by, no sample is read again.
	const struct answer *earlier;
};

// For an answer of several contexts. Each node of a flat one becomes a row, which is larger.
static inline size_t query_most_nodes(const struct query *query)
{
	return !query->is_bounded ? SIZE_MAX : query->shape == TREE_LEAVES ? 400000 : 1000000;
}

struct node {
	uint32_t parent, first_child, next_sibling; // NO_INDEX for none
	uint32_t context;
	uint32_t place;	  // NO_INDEX for a root
	uint32_t repeats; // the most frames of one stack that it stands for
	struct costs costs;
};

struct origin_sum {
	struct origin origin;
	struct amounts amounts;
};

// Zero is empty. It needs the catalog for as long as it lasts.
struct answer {
	struct view view;
	// The hottest member of each group, which speaks for it.
	VEC(struct origin) contexts;
	VEC(struct site) places;
	// Parents come before their children. Every node has samples in or under it, or calls.
	VEC(struct node) nodes;
	struct amounts total;
	// The lead's weight that was kept, by the frame that was running, whatever the modes show.
	VEC(uint64_t) weight_of_frame;
	// What the filters kept, by these columns. It has the same streams as the nodes.
	VEC(struct origin_sum) of_origin;
	unsigned origin_columns;
	bool has_companions;
};

// The answer needs deinit even after an error.
struct error *query_run(const struct catalog *catalog, const struct query *query,
			struct answer *answer);
void answer_deinit(struct answer *answer);

// A root's point has no site to speak of.
struct point answer_point(const struct answer *answer, uint32_t node);

// Goes through the nodes depth first, meeting each on the way down and again on the way up.
struct node_walk {
	uint32_t node;
	bool is_leaving;
};

#define WALK_START ((struct node_walk){.node = NO_INDEX})
// False after the last step.
bool answer_walk(const struct answer *answer, struct node_walk *walk);
