// Where each instruction of a function can lead: the step between a listing and its blocks.
#pragma once

#include "binary/isa/flow_graph.h"
#include "binary/isa/returns.h"

#define NO_TABLE UINT32_MAX

struct instruction_route {
	// The instruction that a jump goes to, the landing pad of a call, or the table of a
	// computed jump. UINT32_MAX if it has none in the function.
	uint32_t target;
	bool is_target;
	bool is_entered_from_afar; // from another part
};

// The targets of a table are a run of `cases`.
struct case_run {
	uint32_t jump; // the first that was found to use it
	uint32_t first, count;
};

struct routes {
	struct listing *listing;
	uint32_t entry;
	VEC(struct instruction_route) of; // by instruction
	VEC(struct case_run) tables;
	VEC(uint32_t) cases;
	bool has_computed_jump, has_return;
	struct return_finder returns;
};

// These two may add parts to the listing, which must have one.
void routes_init(struct routes *routes, struct listing *listing, const struct function_code *code);
void routes_find_tables(struct routes *routes);
void routes_deinit(struct routes *routes);

// Gives routes to the instructions that were added to the listing since the last call.
void routes_extend(struct routes *routes);
// Whether control can pass from an instruction to the one after it.
bool routes_fall_through(struct routes *routes, uint32_t at);
