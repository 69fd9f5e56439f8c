// The interval at which a collection really samples.
#pragma once

#include <stdint.h>

// A timer whose period fits the program's keeps meeting the same phases of it. So the interval is
// drawn afresh for each collection, 2 to 8 % off the one asked for, and fits no round period.
int64_t interval_drawn(int64_t asked_ns, uint64_t seed);

// A sample holds up its thread, and so one that waits for it on another CPU. If that CPU's timer
// always fired just afterwards, it would miss the waiting thread too often. So each CPU's own timer
// gets an interval a little off the drawn one. `turn` starts at 0, and counts the candidates.
int64_t interval_of_next_cpu(int64_t asked_ns, int64_t drawn_ns, unsigned *turn);
