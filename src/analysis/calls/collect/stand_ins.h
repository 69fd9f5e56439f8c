// The trampolines of call counting, each instruction of which stands in for one in a module.
#pragma once

#include "analysis/calls/call_counts.h"
#include "collect/record/recorder.h"

// A plan as one process has laid it out.
struct stand_in {
	uint64_t plan;
	uint64_t bias; // of the module
};

struct stand_ins {
	struct modules *modules;
	VEC(struct plan_origins) by_plan;
	VEC(struct stand_in) laid;
	struct map laid_by_module;
};

// As the hooks of the analysis.
void *stand_ins_new(struct recorder *recorder);
void stand_ins_free(void *state);
void stand_ins_drop_plan(struct stand_ins *stand_ins, uint32_t plan);
// NULL unless the mapping, which may be NULL too, holds trampolines.
const struct stand_in *stand_in_at(const struct stand_ins *stand_ins,
				   const struct mapping *mapping);

extern const struct observer stand_ins_observer;

// It takes over the origins.
void stand_ins_add_plan(struct stand_ins *stand_ins, uint32_t plan, struct plan_origins *origins);
