// For -allow-multiple-runs: which events fit on the CPU's counters at once, found by trying.
#pragma once

#include "collect/perf/event_plan.h"

// Divides the events among as few runs as let each have a counter all the time. Returns how many.
uint32_t divide_into_runs(struct event_plan *plan);
