// The latest pauses and resumes, by which samples are left out before they are stored. It errs on
// the side of keeping a sample, which finalization then drops.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct pause_change {
	int64_t time_ns;
	bool pauses;
};

// Zero is one of a collection that is not paused.
struct pause_log {
	int64_t complete_until_ns; // set by the owner: no change before it is still to be added

	struct pause_change passed;	  // the latest by the time that was last asked about
	VEC(struct pause_change) changes; // from `next` on, those after it
	size_t next;
	bool is_unsorted;
};

void pause_log_deinit(struct pause_log *log);

// In any order of time.
void pause_log_add(struct pause_log *log, struct pause_change change);
// Whether the time is known to lie in a pause. Times must be asked about in order.
bool pause_log_covers(struct pause_log *log, int64_t time_ns);
