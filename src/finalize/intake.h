// The reading of a trace, shared by recording.c and intake_activity.c alone.
#pragma once

#include "analysis/waits/finalize/episodes.h"
#include "finalize/recording.h"
#include "finalize/thread_names.h"

// Frames and stacks enter the profile only when a sample first refers to them.
struct pending_frame {
	uint64_t offset;
	uint32_t origin, frame;
};

struct pending_stack {
	uint32_t parent, frame; // among the pending ones; the frame is NO_INDEX if it was lost
	uint32_t stack;		// in the profile, or NO_INDEX
	bool damaged;
	bool is_sampled; // its frame is marked, and need not be fetched again
};

// Ids may be anything, so they go through maps rather than index arrays.
struct intake {
	struct recording *recording;
	struct profile *profile;
	const int *module_fds;
	size_t module_fd_count;
	struct timeline timeline;
	struct map process_by_id, thread_by_id, origin_by_id, frame_by_id, stack_by_id;
	uint32_t stacks_in_order; // lower ids are their own indexes, which spares a cache miss
	struct map event_by_id;
	struct map origin_by_identity, stack_by_parts;
	VEC(struct pending_frame) frames;
	VEC(struct pending_stack) stacks;
	VEC(struct trace_symbol) symbols;
	struct renamings renamings;
	VEC(uint32_t) path;
	VEC(bool) sampled; // by the profile's frame

	struct activity activity;
	struct map object_by_id, region_by_id, region_by_frame, call_count_by_place;
	struct trace_sample held_sample;
	bool holds_sample;
};

// These turn ids of the trace into indexes of the profile.
uint32_t intake_process(struct intake *intake, uint32_t id);
uint32_t intake_thread(struct intake *intake, uint32_t id, uint32_t process_id);
// STACK_ROOT if there is none of that id.
uint32_t intake_stack(struct intake *intake, uint32_t id);
// 0 if there is none of that id.
uint32_t intake_frame(struct intake *intake, uint32_t id);
uint32_t intake_frame_at(struct intake *intake, uint32_t origin, uint64_t offset);

// Takes in a record of a name, annotation, call count, object, episode, concurrency or event.
void intake_activity(struct intake *intake, const struct trace_record *record);
