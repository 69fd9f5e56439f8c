// Every event that a machine has a name for.
#pragma once

#include "analysis/events/pmu/machine.h"

enum event_source {
	SOURCE_COMMON, // the kernel's names for hardware events, not all of which each CPU has
	SOURCE_SOFTWARE,
	SOURCE_CPU,
	SOURCE_OTHER_PMU,
	SOURCE_TRACEPOINT,
};

struct listed_event {
	const char *name, *description;
	enum event_source source;
};

typedef void event_visitor(void *context, const struct listed_event *event);

// Gives each name once, in the order of the sources. An event lasts only as long as its visit.
void pmu_list_events(const struct pmu_machine *machine, event_visitor *visit, void *context);
