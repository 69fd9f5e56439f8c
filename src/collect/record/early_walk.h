// A sample can be unwound on any thread, before the records that precede it have been handled. What
// is found counts only if those leave its process's code as it was.
#pragma once

#include "collect/record/recorder.h"

// Zero is none.
struct early_walk {
	uint64_t space_version;
	struct walk *cut; // the walk itself, if it ran out of copy
	// As in struct queued_sample:
	uint32_t *frames;
	uint32_t frame_count, kernel_frame_count, spare_frame_count;
	uint32_t stack;
	enum sample_kind kind;
};

void early_walk_deinit(struct early_walk *early);

// Several threads may call this at once, each with its own walker and walk, if the walkers take
// turns and nothing else uses the recorder. It leaves `early` alone if the sample must wait.
void recorder_walk_early(struct recorder *recorder, struct walker *walker, struct walk *walk,
			 pid_t pid, const struct raw_sample *raw, struct early_walk *early);
// As recorder_sample, but it needs no registers, and no stack unless the walk was cut. False if the
// walk is of no use.
bool recorder_add_early(struct recorder *recorder, struct live_thread *thread,
			const struct raw_sample *raw, struct early_walk *early);
