// The timeline's index: what its rows are, and what lies in each, ready to be cut by time.
#pragma once

#include "query/catalog.h"
#include "store/result/plain_samples.h"

// A track has a series of pixels for each: the lead, the part of it that was not sampled, and then
// the lead's companions.
enum { LAYER_LEAD, LAYER_NOT_SAMPLED, LAYERS = 2 + MOST_COMPANION_MEASURES };

// `summed` is the stream's index in the catalog.
static inline size_t layer_of(size_t summed, uint64_t kind)
{
	return summed ? LAYER_NOT_SAMPLED + summed : kind == SAMPLE_NOT_SAMPLED;
}

// Whether its weights are lengths of time on one thread. Those of any other stream are only added
// up.
static inline bool is_drawn_as_time(const struct stream *stream)
{
	return stream->timing == TIMING_ENDS || stream->timing == TIMING_BEGINS;
}

// The samples of a batch, as far as the timeline needs them.
struct pieces {
	uint64_t times_ns[BATCH_ROWS], weights[BATCH_ROWS], threads[BATCH_ROWS], kinds[BATCH_ROWS];
};

enum {
	PIECE_COLUMNS = 1U << COLUMN_TIME | 1U << COLUMN_WEIGHT | 1U << COLUMN_THREAD |
			1U << COLUMN_KIND | LABEL_COLUMNS
};

void pieces_read(struct pieces *pieces, const struct batch *batch);

// The time that some pieces cover.
struct reach {
	uint64_t begin_ns, end_ns;
	bool is_mixed; // some are not of the first layer, or begin before the collection
};

struct chunk_reach {
	size_t summed, index; // of its stream in the catalog, and of the chunk in that
	struct reach whole, of_batch[SAMPLE_CHUNK_ROWS / BATCH_ROWS];
};

// What a click on a bar filters by.
struct bar_name {
	const char *kind; // "task", "frame", "region", "marker", "mark" or a label's key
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
	uint32_t index;	 // of its span name, process or thread
	uint64_t weight; // of the lead
	bool is_used;
	uint32_t lane_count;
	struct bar_lane *lanes;
	uint64_t undrawn_bars; // for want of a lane
};

struct tracks {
	struct catalog catalog;
	struct view view;
	VEC(struct chunk_reach) chunks;
	VEC(struct bar_name) names; // the profile's span names, its label values, and its marks
	struct bar_lane pauses;
	struct track all, marks;
	VEC(struct track) of_name, of_process, of_thread;
	bool has_layer[LAYERS];
	bool has_labels; // some layer's samples are named by one
};

struct error *tracks_make(const struct profile *profile, const struct stream *lead,
			  struct tracks **made);
// Also takes NULL.
void tracks_free(struct tracks *tracks);
