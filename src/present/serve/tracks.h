// The timeline's index: what its rows are, and what lies in each, ready to be cut by time.
#pragma once

#include "query/view.h"
#include "store/result/plain_samples.h"

enum layer_id { LAYER_CPU, LAYER_NOT_SAMPLED, LAYER_WAIT, LAYER_PREEMPTED, LAYERS };

// LAYERS for a row that is not drawn.
static inline enum layer_id layer_of(uint64_t kind)
{
	if (sample_is_cpu_time(kind))
		return kind == SAMPLE_NOT_SAMPLED ? LAYER_NOT_SAMPLED : LAYER_CPU;
	if (kind == SAMPLE_WAIT || kind == SAMPLE_WAIT_CONTINUED)
		return LAYER_WAIT;
	return kind == SAMPLE_PREEMPTED ? LAYER_PREEMPTED : LAYERS;
}

// The rows of a batch, as far as the timeline needs them.
struct pieces {
	// CPU time ends at its row's time, and time off the CPU begins there.
	uint64_t times_ns[BATCH_ROWS], lengths_ns[BATCH_ROWS];
	uint64_t threads[BATCH_ROWS], kinds[BATCH_ROWS];
};

enum {
	PIECE_COLUMNS = 1U << COLUMN_TIME | 1U << COLUMN_WEIGHT | 1U << COLUMN_THREAD |
			1U << COLUMN_KIND | 1U << COLUMN_OBJECT
};

void pieces_read(struct pieces *pieces, const struct batch *batch);

// The time that some pieces cover.
struct reach {
	uint64_t begin_ns, end_ns;
	bool is_mixed; // some are not of the first layer, or begin before the collection
};

struct chunk_reach {
	struct reach whole, of_batch[SAMPLE_CHUNK_ROWS / BATCH_ROWS];
};

// The collector books the time that it could not sample about this often, so such time is known to
// lie in the period before its end, and no better.
enum { BOOKING_PERIOD_NS = 100000000 };

// What a click on a bar filters by.
struct bar_name {
	const char *kind; // "task", "frame", "region", "marker", "mark" or "sync-object"
	const char *name, *domain;
};

struct bar {
	uint64_t begin_ns, end_ns;
	uint64_t value; // a frame's number, or the bits of a counter's value
	uint32_t name;
};

// Bars in order, none of which overlap.
struct bar_lane {
	VEC(struct bar) bars;
};

enum track_kind {
	TRACK_ALL,
	TRACK_MARKS,
	TRACK_FRAMES,
	TRACK_COUNTER,
	TRACK_PROCESS,
	TRACK_THREAD
};
enum { MOST_LANES = 6 };

struct track {
	enum track_kind kind;
	uint32_t index; // of its span name, process or thread
	uint64_t cpu_ns;
	bool is_used;
	uint32_t lane_count;
	struct bar_lane *lanes;
	uint64_t undrawn_bars; // for want of a lane
};

struct tracks {
	struct profile measured; // borrowed
	struct view view;
	VEC(struct chunk_reach) chunks;
	VEC(struct bar_name) names; // the profile's span names, its sync objects, and its marks
	struct bar_lane pauses;
	struct track all, marks;
	VEC(struct track) of_name, of_process, of_thread;
	bool has_layer[LAYERS];
};

// Of the event's counts, which then are the first layer; with NULL, of time.
struct error *tracks_make(const struct profile *profile, const struct event *event,
			  struct tracks **made);
// Also takes NULL.
void tracks_free(struct tracks *tracks);
