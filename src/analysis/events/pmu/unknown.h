// Why an event cannot be had, and the nearest thing that can.
#pragma once

#include "analysis/events/pmu/machine.h"

struct error *explain_unknown_event(const struct pmu_machine *machine, const char *name);
struct error *explain_unknown_pmu(const struct pmu_machine *machine, const char *pmu);
struct error *explain_unknown_modifier(const char *modifier);
