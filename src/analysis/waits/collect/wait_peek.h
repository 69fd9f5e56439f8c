// Finds out where blocked threads wait by looking at them from outside, which does not wake them.
#pragma once

#include "analysis/waits/collect/waits.h"

// A wait has to last about this long to be sure of a peek.
#define PEEKING_TICK_NS (3 * NS_PER_MS)

void wait_peeks_want(struct waits *waits, struct live_thread *thread);
// Looks at those that are still blocked, for a small part of the time since the last call.
void wait_peeks_run(struct waits *waits, int64_t now_ns);
