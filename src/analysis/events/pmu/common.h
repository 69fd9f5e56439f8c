// The events that the kernel names on every CPU, and Intel's basic names on other CPUs.
#pragma once

#include "analysis/events/pmu/models.h"

#include <stddef.h>

struct common_event {
	const char *name; // as sysfs spells it
	uint32_t type;
	uint64_t config;
	uint64_t period;
	const char *description;
	const char *aliases[5];
	bool needs_kernel;
};

extern const struct common_event common_events[];
extern const size_t common_event_count;

// By its name or an alias; or NULL.
const struct common_event *common_event_named(const char *name);

// What counts the same as an event of Intel's on this vendor's CPUs; or NULL.
const char *equivalent_event(const char *intel_name, enum cpu_vendor vendor);

// For a hardware event of which only the name is known.
uint64_t period_for_name(const char *name);
