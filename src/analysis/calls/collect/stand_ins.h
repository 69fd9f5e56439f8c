// The trampolines of call counting, each instruction of which stands in for one in a module.
#pragma once

#include "analysis/calls/call_counts.h"
#include "collect/record/address_space.h"
#include "collect/record/modules.h"

// A plan as one process has laid it out.
struct stand_in {
	uint64_t plan;
	uint64_t bias; // of the module
};

// Zero is empty.
struct stand_ins {
	VEC(struct origins) by_plan;
	VEC(struct stand_in) laid;
	struct map laid_by_module;
};

void stand_ins_deinit(struct stand_ins *stand_ins);

// It takes over the origins.
void stand_ins_add_plan(struct stand_ins *stand_ins, uint32_t plan, struct origins *origins);
// The module for a mapping of trampolines; NULL for any other path.
struct code_module *stand_ins_open(struct stand_ins *stand_ins, struct modules *modules,
				   const char *path);
// As in struct code_space.
bool stand_ins_find_original(const struct stand_ins *stand_ins, const struct address_space *space,
			     uint64_t *pc, int32_t *pushed_bytes);
