// The vendor's full list of this CPU's events. catalog_libpfm.c takes it from libpfm4, and
// catalog_none.c stands in where that cannot be linked.
#pragma once

#include "collect/perf/event_plan.h"

typedef void catalog_visitor(void *context, const char *name, const char *description);

// Gives the event an encoding for each type of core that has it.
void catalog_encode(const char *name, struct planned_event *event);
void catalog_visit(catalog_visitor *visit, void *context);
// NULL, or why the catalog is empty and what would fill it.
const char *catalog_absence(void);
