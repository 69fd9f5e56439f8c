// Finishes stacks that are deeper than their copy by reading the rest from the live thread.
//
// The thread has moved on by then, so one reading proves little. A cut point, the place where a
// copy ended, is read again and again, and a sample waits until later readings have had their say.
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "base/sample_kind.h"
#include "binary/unwind/walk.h"

#include <sys/types.h>

#define STITCH_WAIT_NS (300 * NS_PER_MS)

struct cut_point;

// How the readings have gone at one frame, over all threads and depths.
struct reading_history {
	uint32_t readings, failures;
	uint32_t flickers;	 // answers that changed again within a few readings
	bool is_called_directly; // some reading had a direct call of the frame's function
};

// All that the stitcher asks of its owner.
struct stitcher_host {
	int64_t (*now_ns)(void);
	// The thread's code, and its stack as it is now; false if the thread is gone.
	bool (*look_at)(void *context, pid_t tid, struct code_space *space,
			struct stack_memory *memory);
	// The id of the stack that has these frames, innermost first, and ends at a root.
	uint32_t (*stack_of)(void *context, const uint32_t *frames, size_t count);
	void *context;
};

// Zero, with the first two set, is ready.
struct stitcher {
	struct walker *walker;
	struct stitcher_host host;
	VEC(struct cut_point *) points;
	struct map point_by_key, history_by_frame;
	VEC(struct reading_history) histories;
	VEC(bool) is_recent; // by history
	struct walk walk;
	uint64_t added_samples, noticed_samples;
	int64_t alert_until_ns; // samples may be waiting for readings until then
	int64_t eager_until_ns; // and some are of a frame that has had few
};

void stitcher_deinit(struct stitcher *stitcher);

// Notes a walk that ran out of copy. The cut point lasts until stitcher_decide has been called for
// it.
struct cut_point *stitcher_add(struct stitcher *stitcher, pid_t tid, const struct walk *walk);
// Reads the cut points that have new samples, and forgets the idle ones.
void stitcher_read(struct stitcher *stitcher);
// How long the next reading can wait.
int64_t stitcher_next_reading_ns(const struct stitcher *stitcher, int64_t now_ns);
// The kind of the sample taken at `time_ns`, and the stack that called its outermost frame.
enum sample_kind stitcher_decide(struct stitcher *stitcher, struct cut_point *point,
				 int64_t time_ns, uint32_t *callers);

// For a ring buffer. The first forgets the ids that `stack_of` gave, and the second the frames at
// which no copy has ended since its last call.
void stitcher_forget_stacks(struct stitcher *stitcher);
void stitcher_forget_histories(struct stitcher *stitcher);
