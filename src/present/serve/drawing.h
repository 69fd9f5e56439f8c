// Sums the samples of a timeline's tracks into columns of pixels.
#pragma once

#include "present/serve/tracks.h"

#include <jansson.h>

enum { MOST_TRACKS = 200, PER_MILLE = 1000 };

// How much of each column of pixels is covered. What covers many is noted only where it starts and
// ends, in `steps`.
struct series {
	double *parts, *steps;
};

// Each thread adds to one slot: its own if it is drawn, or else that of its process, or else the
// first. The sums then take one pass, whatever is drawn.
struct slot {
	const struct track *track;
	size_t number;
	struct series layers[LAYERS];
	// Of a thread: the label value of what lasts over the middle of each column, or 0.
	uint32_t *labels;
};

struct drawing {
	const struct tracks *tracks;
	uint64_t begin_ns, end_ns;
	size_t width;
	double pixels_per_ns;
	VEC(struct slot) slots;
	struct slot **slot_of_thread;
	json_t *names;
	struct map number_by_name;
};

void drawing_deinit(struct drawing *drawing);

static inline double pixel_of(const struct drawing *drawing, uint64_t time_ns)
{
	return (double)(int64_t)(time_ns - drawing->begin_ns) * drawing->pixels_per_ns;
}

// Free its `parts`.
struct series series_new(size_t width);
void series_cover(struct series *series, size_t width, double left, double right, double density);

// The first must be the track of all threads.
void drawing_add_slot(struct drawing *drawing, const struct track *track);
// NULL if it has none.
struct slot *drawing_slot_of(const struct drawing *drawing, const struct track *track);
struct error *drawing_fill(struct drawing *drawing);
