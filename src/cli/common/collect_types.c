#include "cli/common/collect_types.h"

#include "base/macros.h"
#include "base/text.h"

// Scripts match these words.
#define NOT_FOUND "Cannot find analysis type '%s'"

#define WITH_COUNTERS "Hotspots, with cycles and instructions where the CPU can count them."
#define AS_EXPLORATION "ge", ANALYSIS_EXPLORATION, "The same as uarch-exploration."

const struct analysis_type analysis_types[] = {
	{"hotspots", "hs", ANALYSIS_HOTSPOTS,
	 "Where CPU time goes, by function, loop, line and instruction, with whole call stacks."},
	{"lightweight-hotspots", "lh", ANALYSIS_HOTSPOTS, WITH_COUNTERS, true},
	{"advanced-hotspots", "ah", ANALYSIS_HOTSPOTS, WITH_COUNTERS, true},
	{"knc-hotspots", "hs", ANALYSIS_HOTSPOTS, "The same as hotspots."},
	{"threading", "tr", ANALYSIS_THREADING,
	 "Hotspots, and where threads wait, on what and for whom; OpenMP regions."},
	{"concurrency", "cc", ANALYSIS_THREADING, "The same as threading."},
	{"locksandwaits", "lw", ANALYSIS_THREADING, "The same as threading."},
	{"uarch-exploration", "ue", ANALYSIS_EXPLORATION,
	 "What holds the CPU up in each function: top-down shares, CPI and miss rates."},
	{"general-exploration", AS_EXPLORATION},
	{"nehalem-general-exploration", AS_EXPLORATION},
	{"performance-snapshot", "ps", ANALYSIS_SNAPSHOT,
	 "Counts for the whole program, and which analysis to run next."},
	{"runsa", "runsa", ANALYSIS_NAMED_EVENTS,
	 "Sample the events of -knob event-config, beside CPU time."},
	{"runss", "runss", ANALYSIS_HOTSPOTS, "Sample CPU time with the timer alone."},
};
const size_t analysis_type_count = COUNT_OF(analysis_types);

const char *analysis_kind_name(enum analysis_kind kind)
{
	const struct analysis_type *type = analysis_types;
	while (type->kind != kind)
		type++;
	return type->name;
}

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

struct error *analysis_type_find(const char *name, const struct analysis_type **type)
{
	struct suggestion suggestion = {.typed = name, .nearest = NULL};
	for (size_t i = 0; i < analysis_type_count; i++) {
		*type = &analysis_types[i];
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
