// Finds the encodings and the default period of one event.
#pragma once

#include "analysis/events/pmu/machine.h"
#include "analysis/events/pmu/request.h"

// By Kelvin's own tables and sysfs alone, which is quick and the same everywhere. False if the
// machine has no such event.
bool encode_basic_event(const struct pmu_machine *machine, const char *name,
			struct planned_event *event);

// By every means. Sets all that the request's modifiers do not.
struct error *encode_request(const struct pmu_machine *machine, struct event_spec *request,
			     struct planned_event *event);
