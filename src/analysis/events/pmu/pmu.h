// From the names of events and analyses to a plan for a machine.
#pragma once

#include "analysis/events/pmu/machine.h"
#include "base/error.h"
#include "collect/perf/event_plan.h"

// Appends the events of "EVENT[:sa=N][:MODIFIER]...,...". The plan needs deinit even after an
// error.
struct error *pmu_plan_events(const struct pmu_machine *machine, const char *config,
			      struct event_plan *plan);

// Appends the optional events of "hotspots" (none without counters), "uarch-exploration" or
// "performance-snapshot"; any other analysis has none.
void pmu_plan_analysis(const struct pmu_machine *machine, const char *analysis,
		       struct event_plan *plan);
