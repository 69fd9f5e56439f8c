// The input is an ELF file whose calls are to be counted.
#include "analysis/calls/collect/plan.h"
#include "base/cleanup.h"
#include "scratch.h"
#include "targets.h"

void fuzz_patching(struct bytes input)
{
	scoped(plan) struct plan plan;
	if (fuzz_accepts(plan_init(&plan, memory_file(input), "program", "")))
		REQUIRE(!fuzz_expects_success || plan.offsets.count);
}
