// What the kernel says of its PMUs and tracepoints.
#pragma once

#include "analysis/events/pmu/machine.h"

bool sysfs_pmu_type(const struct pmu_machine *machine, const char *pmu, uint32_t *type);

// The terms of an event that the PMU names, in any case; or NULL. The caller frees them.
char *sysfs_event_terms(const struct pmu_machine *machine, const char *pmu, const char *name);

// Sets the fields that terms such as "event=0x3c,inv" or "mem-loads,ldlat=30" name.
struct error *sysfs_apply_terms(const struct pmu_machine *machine, const char *pmu,
				const char *terms, struct event_encoding *encoding);

// Where tracefs has its events, if this user may read them.
struct error *tracepoint_folder(const struct pmu_machine *machine, const char **folder);
// For "SYSTEM:NAME".
bool tracepoint_id(const struct pmu_machine *machine, const char *folder, const char *name,
		   uint64_t *id);
