// From the names of events and analyses to a plan for this machine.
#pragma once

#include "analysis/events/pmu/machine.h"
#include "base/error.h"
#include "collect/perf/event_plan.h"

// Appends the events of "EVENT[:sa=N][:MODIFIER]...,...". The plan needs deinit even after an
// error.
struct error *pmu_plan_events(const char *config, struct event_plan *plan);

// Appends the optional events of "hotspots" (none without counters), "uarch-exploration" or
// "performance-snapshot"; any other analysis has none. `*model_name` is for INFO_CPU_MODEL: a
// constant, or NULL if the CPU has no counters or no formulas of its own.
void pmu_plan_analysis(const char *analysis, struct event_plan *plan, const char **model_name);

// NULL if the CPU's counters are there; otherwise why not, and the cure.
struct error *pmu_check_counters(void);

// The same for a machine that has been read already.
struct error *pmu_plan_events_on(const struct pmu_machine *machine, const char *config,
				 struct event_plan *plan);
void pmu_plan_analysis_on(const struct pmu_machine *machine, const char *analysis,
			  struct event_plan *plan);
