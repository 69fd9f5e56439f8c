// What threads waited for, gathered from a trace. Times and indexes here are the profile's.
#pragma once

#include "analysis/waits/streams.h"
#include "finalize/analysis.h"

struct episode {
	uint64_t begin_ns, end_ns;
	uint32_t thread, stack, object;
	uint8_t type, flags;
};

// As in struct trace_episode.
struct queue_reading {
	uint64_t begin_ns, end_ns, queued_ns, turns;
	uint32_t thread;
};

struct region_work {
	uint64_t begin_ns, end_ns, phase;
	uint32_t thread;
	uint32_t run; // 1 + the index of its span, once that is known
};

// A program named the object at an address.
struct object_naming {
	uint64_t time_ns, place;
	uint32_t text_id;
};

struct placed_object {
	uint64_t place;
	uint32_t value;
};

struct episodes {
	struct intake *intake;
	struct profile *profile;
	VEC(struct episode) all;
	VEC(struct episode) woken; // from a thread's waking until it ran; among `all` too
	VEC(struct queue_reading) readings;
	VEC(struct region_work) works;
	VEC(struct object_naming) namings;
	VEC(struct placed_object) placed;
	struct map region_by_id, region_by_frame;

	struct layer calls;	   // 1 + the index of an episode
	struct layer preemptions;  // only whether there is one counts
	struct layer woken_counts; // how many threads were woken and had yet to run
};

// The steps from episodes to samples, in their order.

// Turns the part of each wait after its thread was woken into a preemption.
void end_waits_at_waking(struct episodes *episodes);
void count_woken_threads(struct episodes *episodes);
void layer_episodes(struct episodes *episodes);
void correct_imbalance(struct episodes *episodes);
void add_off_cpu_samples(struct episodes *episodes);
void add_blame_samples(struct episodes *episodes);
// Once frames have their names.
struct error *blame_callers_of_wrappers(struct profile *profile);
