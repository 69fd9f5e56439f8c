// The target's side of collect/link/alarm.h.
#pragma once

#include "target/shm/board.h"

#include <linux/futex.h>

// Whether a living collector has switched its sampler off, and relies on a resume to tell it.
static inline bool collector_is_asleep(const struct board *board)
{
	return board->alarm & FUTEX_TID_MASK;
}

// Returns when it has switched the sampler on, or has died, or after a few seconds.
void wake_collector(struct board *board);
