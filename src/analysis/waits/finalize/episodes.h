// What threads said and waited for, gathered from a trace and then joined with its samples. Times
// and indexes here are the profile's.
#pragma once

#include "analysis/waits/streams.h"
#include "finalize/layer.h"
#include "finalize/timeline.h"

struct annotation {
	uint64_t time_ns, key;
	uint32_t type, thread;
	uint32_t name, domain; // as the trace numbers them
};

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

struct life {
	uint64_t first_ns, last_ns;
	bool is_seen;
};

// Zero, with the first two set, is ready.
struct activity {
	struct profile *profile;
	struct timeline *timeline;
	VEC(const char *) texts;
	struct map text_by_id;
	VEC(struct annotation) annotations;
	VEC(struct episode) episodes;
	VEC(struct episode) members; // of regions; `object` is the span name
	VEC(struct episode) woken;   // from a thread's waking until it ran; among the episodes too
	VEC(struct queue_reading) readings;
	VEC(struct region_work) works;
	VEC(struct life) lives;	      // by thread
	VEC(uint32_t) team_of_span;   // the threads of a region's run
	struct map object_by_address; // see object_place

	// The values are those of the samples' columns, but 1 + the index of an episode for calls.
	struct layer tasks, frames, regions, calls;
	struct layer runs;		 // of regions, as 1 + the index of a span
	struct layer preemptions, marks; // only whether there is one counts
	struct layer woken_counts;	 // how many threads were woken and had yet to run
	VEC(struct sample) off_cpu;
	uint32_t wait_stream, preempted_stream, blame_stream; // 0 unless waits were recorded
};

void activity_deinit(struct activity *activity);

void activity_see_thread(struct activity *activity, uint32_t thread, uint64_t time_ns);
// "" for an id that the trace has not defined.
const char *activity_text(const struct activity *activity, uint32_t id);

static inline uint32_t activity_process(const struct activity *activity, uint32_t thread)
{
	return activity->profile->threads.items[thread].process;
}

static inline uint64_t object_place(uint32_t process, uint64_t address)
{
	return hash_u64(address) + process;
}

// Once the timeline is finished: makes the spans, drops the samples that fell in a pause, gives the
// others their task, frame, region and object, and adds rows for waits.
struct error *activity_join(struct activity *activity);

// The steps of that, in their order.

// Pairs annotations into spans.
void pair_annotations(struct activity *activity);
// Turns the part of each wait after its thread was woken into a preemption.
void end_waits_at_waking(struct activity *activity);
void count_woken_threads(struct activity *activity);
// Makes the layers of calls, preemptions and marks, and the rows of waits, preemptions and blame.
// Other layers must be flat.
void add_off_cpu_rows(struct activity *activity);
void correct_imbalance(struct activity *activity);

// What those steps share.

void add_blame_rows(struct activity *activity);
// Adds a row for each piece that lies in one task, frame and mark, and outside the pauses.
void add_off_cpu_pieces(struct activity *activity, struct sample row, uint64_t begin_ns,
			uint64_t end_ns);
// Fills in the row's task, frame and region; lowers `until_ns` to when one of them changes.
void activity_stamp(const struct activity *activity, struct sample *row, uint64_t *until_ns);
