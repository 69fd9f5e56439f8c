#include "cli/common/collect_types.h"

#include "base/macros.h"
#include "base/text.h"

#include <assert.h>

// Scripts match these words.
#define NOT_FOUND "Cannot find analysis type '%s'"

const struct collect_type *collect_type_at(size_t index)
{
	for (size_t i = 0; i < COLLECTED_ANALYSES; i++) {
		for (const struct collect_type *type = analysis_collections[i]->types;
		     type && type->name; type++) {
			if (!index--)
				return type;
		}
	}
	return NULL;
}

const struct collect_type *collect_type_base(const struct collect_type *type)
{
	scoped_error struct error *unknown =
		type->same_as ? collect_type_find(type->same_as, &type) : NULL;
	assert(!unknown && !type->same_as);
	return type;
}

// Of VTune's. An analysis that declares one of these names comes first.
static const struct lacking_type {
	const char *name, *lacks, *nearest;
} lacking_types[] = {
	{"hpc-performance", "analysis of FLOPS and memory bandwidth",
	 ", -loop-mode loop-only which loops are vectorized, -collect threading how well OpenMP "
	 "regions share their work, and -collect uarch-exploration what holds the CPU up"},
	{"memory-access", "analysis of memory objects",
	 ", and -collect uarch-exploration where it misses the caches"},
	{"memory-consumption", "analysis of allocations",
	 ", and -collect-with runsa -knob event-config=page-faults where memory is first used"},
	{"gpu-hotspots", "GPU analysis", ""},
	{"gpu-offload", "GPU analysis", ""},
	{"io", "analysis of input and output",
	 ", and -collect threading where threads wait for files and sockets"},
	{"system-overview", "analysis of power, interrupts and devices",
	 ", with -analyze-system for the whole machine"},
};

struct error *collect_type_find(const char *name, const struct collect_type **type)
{
	struct suggestion suggestion = {.typed = name, .nearest = NULL};
	for (size_t i = 0; (*type = collect_type_at(i)); i++) {
		if (names_equal(name, (*type)->name) || names_equal(name, (*type)->suffix))
			return NULL;
		suggestion_offer(&suggestion, (*type)->name);
	}
	for (size_t i = 0; i < COUNT_OF(lacking_types); i++) {
		const struct lacking_type *lacking = &lacking_types[i];
		if (names_equal(name, lacking->name))
			return error_with_hint(
				error_usage(NOT_FOUND ": Kelvin has no %s", name, lacking->lacks),
				"-collect hotspots shows where CPU time goes%s", lacking->nearest);
	}
	struct error *err = error_usage(NOT_FOUND, name);
	if (suggestion.nearest)
		return error_with_hint(err, "did you mean '%s'?", suggestion.nearest);
	return error_with_hint(err, "use -collect hotspots; -collect '?' lists the types");
}
