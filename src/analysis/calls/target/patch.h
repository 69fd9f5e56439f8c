// Carries out a plan on a loaded module.
#pragma once

#include "analysis/calls/call_counts.h"
#include "target/runtime/connect.h"

#include <link.h>

#define COUNTERS_NAME "kelvin-counters"

// Zero is a module that is not counted.
struct patched {
	const struct plan_header *plan; // the whole file, mapped
	size_t plan_bytes;
	uintptr_t bias;
	uint8_t *counters;
	_Atomic(uint8_t *) code; // set last and cleared first, for unwinders in other threads
};

// Changes all of the module or none. Returns the counters' file, or -1 and the failure.
int patch_module(struct patched *patched, const struct dl_phdr_info *module, uint32_t plan_id,
		 int plan_fd, const struct board *board, enum count_failure *failure);
// Once the module is unloaded.
void patched_release(struct patched *patched);

static inline const struct plan_fixup *plan_fixups(const struct plan_header *plan)
{
	return (const struct plan_fixup *)(plan + 1);
}

static inline const struct plan_patch *plan_patches(const struct plan_header *plan)
{
	return (const struct plan_patch *)(plan_fixups(plan) + plan->fixup_count);
}

static inline const struct plan_origin *plan_origins(const struct plan_header *plan)
{
	return (const struct plan_origin *)(plan_patches(plan) + plan->patch_count);
}
