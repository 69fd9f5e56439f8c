// Finishes stacks that are deeper than their copy by reading the rest from the live thread.
//
// The thread has moved on by then, so one reading proves little. A seam, the place where a copy
// ended, is read again and again, and a sample waits until later readings have had their say.
#pragma once

#include "base/clock.h"
#include "binary/unwind/walk.h"
#include "collect/os/live_memory.h"
#include "collect/record/stacks.h"

#define STITCH_WAIT_NS (300 * NS_PER_MS)

struct seam;

// How the readings have gone at one frame, over all threads and depths.
struct seam_history {
	uint32_t readings, failures;
	uint32_t flickers; // answers that changed again within a few readings
};

struct stitcher {
	struct walker *walker;
	struct stacks *stacks;
	// The code of the thread's process; false if the thread is gone.
	bool (*space_of)(void *context, pid_t tid, struct code_space *space);
	void *context;

	VEC(struct seam *) seams;
	struct map seam_by_key, history_by_frame;
	VEC(struct seam_history) histories;
	struct live_memory live;
	struct walk walk;
	int64_t alert_until_ns, eager_until_ns;
};

void stitcher_deinit(struct stitcher *stitcher);

// Notes a walk that ran out of copy. The seam lasts until stitcher_decide has been called for it.
struct seam *stitcher_add(struct stitcher *stitcher, pid_t tid, const struct walk *walk);
// Reads the seams that have new samples, and forgets the idle ones.
void stitcher_read(struct stitcher *stitcher);
// How long the next reading can wait.
int64_t stitcher_next_reading_ns(const struct stitcher *stitcher, int64_t now_ns);
// The kind of the sample taken at `time_ns`, and the stack that called its outermost frame.
enum sample_kind stitcher_decide(struct stitcher *stitcher, struct seam *seam, int64_t time_ns,
				 uint32_t *callers);
