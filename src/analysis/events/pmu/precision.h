// Decides which events are sampled at the very instruction that caused them.
#pragma once

#include "analysis/events/pmu/machine.h"
#include "analysis/events/pmu/request.h"

// For an event that has its encodings and its period.
struct error *choose_precision(const struct pmu_machine *machine, struct event_spec *request,
			       struct planned_event *event);
