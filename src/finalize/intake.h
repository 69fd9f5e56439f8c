// The reading of one trace into a profile, as analyses see it.
#pragma once

#include "finalize/recording.h"
#include "finalize/stamps.h"
#include "finalize/thread_names.h"

// From the first that the trace says of a thread to the last.
struct seen_life {
	uint64_t first_ns, last_ns;
	bool is_seen;
};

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

struct intake {
	struct profile *profile;
	struct timeline timeline;
	struct stamper stamper;
	VEC(struct seen_life) lives; // by thread
	// The stream of the trace's samples by their `event`, and how many it had of each.
	struct map stream_by_event;
	uint64_t counted_samples[MOST_STREAMS];

	// The rest is not for analyses.
	struct recording *recording;
	const int *module_fds;
	size_t module_fd_count;
	VEC(void *) states; // by analysis
	// Ids may be anything, so they go through maps rather than index arrays.
	struct map process_by_id, thread_by_id, origin_by_id, frame_by_id, stack_by_id;
	struct map text_by_id, value_by_id;
	uint32_t stacks_in_order; // lower ids are their own indexes, which spares a cache miss
	struct map stream_by_declaration, origin_by_identity, stack_by_parts;
	VEC(struct pending_frame) frames;
	VEC(struct pending_stack) stacks;
	VEC(struct trace_symbol) symbols;
	renaming_list renamings;
	VEC(uint32_t) path;
	struct trace_sample held_sample;
	bool holds_sample;
};

// These turn times and ids of the trace into those of the profile.
uint64_t intake_time(struct intake *intake, uint64_t time_ns);
uint32_t intake_process(struct intake *intake, uint32_t id);
uint32_t intake_thread(struct intake *intake, uint32_t id);
// STACK_ROOT if there is none of that id.
uint32_t intake_stack(struct intake *intake, uint32_t id);
// 0 if there is none of that id.
uint32_t intake_frame(struct intake *intake, uint32_t id);
// NO_INDEX if there is no module of that id.
uint32_t intake_frame_at(struct intake *intake, uint32_t module_id, uint64_t offset);
// Of a TRACE_NAME record; "" if there has been none of that id.
const char *intake_text(struct intake *intake, uint32_t id);

// These give the index of a declaration, which must be static. The first call adds it.
uint32_t intake_stream(struct intake *intake, const struct stream *declared);
uint32_t intake_label(struct intake *intake, const struct label *declared);
// Gives the index of the label's value of that id, which replaces any earlier one. Its `label` is
// filled in, and its texts are copied; NULL is "".
uint32_t intake_add_value(struct intake *intake, const struct label *label, uint32_t id,
			  struct label_value value);
// 0 if there has been none of that id.
uint32_t intake_value(struct intake *intake, const struct label *label, uint32_t id);
// Unless it gets a name, the value is called after the variable at that address of a module's file.
void intake_name_by_symbol(struct intake *intake, uint32_t value, uint32_t module_id,
			   uint64_t address);

// In any order of time. Give it a time, weight, stack, thread and stream; NO_INDEX for a CPU that
// is unknown; and any labels.
void intake_add_sample(struct intake *intake, struct sample sample);
// The thread lived at that time.
void intake_see_thread(struct intake *intake, uint32_t thread, uint64_t time_ns);
