// The interval at which a collection really samples.
#pragma once

#include <stdint.h>

// A timer whose period fits the program's keeps meeting the same phases of it. So the interval is
// drawn afresh for each collection, 2 to 8 % off the one asked for, and fits no round period.
int64_t interval_drawn(int64_t asked_ns, uint64_t seed);
