// The parts of CPU time: by effort, and by utilization.
#pragma once

#include "analysis/cpu/effort.h"
#include "query/catalog.h"

#define EFFORT_BIT(effort) (1U << (QUANTITY_STACK_PARTS + (effort)-1))
#define SPIN_TERMS ((struct terms){EFFORT_BIT(EFFORT_SPIN)})
#define OVERHEAD_TERMS ((struct terms){EFFORT_BIT(EFFORT_OVERHEAD)})
#define EFFECTIVE_TERMS ((struct terms){LEAD_TERMS.added, SPIN_TERMS.added | OVERHEAD_TERMS.added})

#define SPIN_TIME "CPU Time:Spin Time"
#define OVERHEAD_TIME "CPU Time:Overhead Time"

// If its lead is CPU time. The part of a stack is then its enum effort.
void divide_cpu_time(struct catalog *catalog);
