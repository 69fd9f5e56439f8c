// What a sample is and how far its stack can be trusted. Traces and results both store
// these numbers, so they never change.
#pragma once

#include "base/clock.h"

#include <stdbool.h>

enum sample_kind {
	SAMPLE_COMPLETE = 0,
	SAMPLE_STITCHED = 1, // complete, with outer frames read from the thread a moment later
	SAMPLE_CUT_COPY = 2, // deeper than the copy, and the rest could not be read or confirmed
	SAMPLE_CUT_UNSTABLE = 3,  // deeper than the copy, and the rest changes too fast to stitch
	SAMPLE_CUT_NO_RULE = 4,	  // code with neither unwind tables nor a frame pointer
	SAMPLE_CUT_BAD_FRAME = 5, // the rules led outside the program's code or stack
	SAMPLE_CUT_TOO_DEEP = 6,
	SAMPLE_CUT_FOREIGN = 7, // a process of another word size or architecture
	SAMPLE_DAMAGED = 8,	// its stack was defined in a damaged block; set by finalize

	// The rest carry time but are not samples, and count neither as complete nor as cut.
	SAMPLE_REMAINDER = 9,	 // under one interval after a thread's last sample, with that stack
	SAMPLE_NOT_SAMPLED = 10, // the stack is a placeholder that says why

	// A later piece of something that lasts, which is not counted again. Made by finalize.
	SAMPLE_CONTINUED = 11,
	SAMPLE_KINDS
};

// The collector books the time that it could not sample about this often, so such time is known to
// lie in the period before its end, and no better.
#define BOOKING_PERIOD_NS (100 * NS_PER_MS)

static inline bool sample_is_counted(enum sample_kind kind)
{
	return kind < SAMPLE_REMAINDER;
}

static inline bool sample_is_complete(enum sample_kind kind)
{
	return kind <= SAMPLE_STITCHED;
}

// Stacks that exist without being defined, with the same numbers in traces and results. Each but
// the root is a single placeholder frame.
enum reserved_stack {
	STACK_ROOT = 0,	     // no frames: the parent of every outermost frame
	STACK_TRUNCATED = 1, // [Truncated stack]: the parent of a cut stack's outermost frame
	STACK_UNKNOWN = 2,   // [Unknown]
	STACK_KERNEL_NOT_SAMPLED = 3,  // [Kernel, not sampled]
	STACK_SHORT_NOT_SAMPLED = 4,   // [Short threads, not sampled]
	STACK_LOST_NOT_SAMPLED = 5,    // [Lost samples, not sampled]
	STACK_WAIT_UNSEEN = 6,	       // [Wait without a stack]
	STACK_PREEMPTED = 7,	       // [Preempted]
	STACK_UNTIMED_NOT_SAMPLED = 8, // [No timer, not sampled]
	RESERVED_STACKS = 16
};
