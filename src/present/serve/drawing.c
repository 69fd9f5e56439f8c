#include "present/serve/drawing.h"

#include "base/cleanup.h"
#include "base/macros.h"

#include <limits.h>
#include <math.h>

struct series series_new(size_t width)
{
	double *both = xcalloc(2 * (width + 1), sizeof(double));
	return (struct series){both, both + width + 1};
}

void drawing_deinit(struct drawing *drawing)
{
	vec_for_each(slot, &drawing->slots) {
		for (size_t layer = 0; layer < LAYERS; layer++)
			free(slot->layers[layer].parts);
		free(slot->objects);
	}
	vec_deinit(&drawing->slots);
	free(drawing->slot_of_thread);
	map_deinit(&drawing->number_by_name);
}

void series_cover(struct series *series, size_t width, double left, double right, double density)
{
	left = MAX(left, 0);
	right = MIN(right, (double)width);
	if (left >= right)
		return;
	size_t first = (size_t)(int64_t)left, last = (size_t)(int64_t)right;
	series->steps[first] += density;
	series->steps[last] -= density;
	series->parts[first] -= (left - (double)first) * density;
	series->parts[last] += (right - (double)last) * density;
}

static void add_pieces(const struct drawing *drawing, const struct pieces *pieces, size_t count)
{
	const double width = (double)drawing->width, scale = drawing->pixels_per_ns;
	for (size_t row = 0; row < count; row++) {
		enum layer_id layer = layer_of(pieces->kinds[row]);
		if (layer == LAYERS)
			continue;
		struct series *series =
			&drawing->slot_of_thread[pieces->threads[row]]->layers[layer];
		double length = (double)(int64_t)(pieces->lengths_ns[row] & INT64_MAX) * scale;
		double right = pixel_of(drawing, pieces->times_ns[row]);
		if (layer == LAYER_NOT_SAMPLED) {
			double period =
				MIN((double)pieces->times_ns[row], BOOKING_PERIOD_NS) * scale;
			period = MAX(length, period);
			series_cover(series, drawing->width, right - period, right,
				     length / period);
			continue;
		}
		if (layer >= LAYER_WAIT)
			right += length;
		int64_t column = right >= 0 && right < width ? (int64_t)right : -1;
		if (column >= 0 && right - length >= (double)column)
			series->parts[column] += length;
		else
			series_cover(series, drawing->width, right - length, right, 1);
	}
}

static void name_waits(const struct drawing *drawing, const struct pieces *pieces,
		       const struct batch *batch)
{
	uint64_t objects[BATCH_ROWS];
	batch_read(batch, COLUMN_OBJECT, objects);
	for (size_t row = 0; row < batch->count; row++) {
		uint32_t *named = drawing->slot_of_thread[pieces->threads[row]]->objects;
		if (!named || layer_of(pieces->kinds[row]) != LAYER_WAIT)
			continue;
		double left = MAX(pixel_of(drawing, pieces->times_ns[row]), 0);
		double right =
			MIN(pixel_of(drawing, pieces->times_ns[row] + pieces->lengths_ns[row]),
			    (double)drawing->width);
		for (long column = left < right ? lround(left) : LONG_MAX; column < lround(right);
		     column++)
			named[column] = (uint32_t)objects[row];
	}
}

// Events take no time. They are added so that a column comes out as their count.
static void add_counts(const struct drawing *drawing, const struct pieces *pieces, size_t count)
{
	for (size_t row = 0; row < count; row++) {
		double x = pixel_of(drawing, pieces->times_ns[row]);
		struct series *series = drawing->slot_of_thread[pieces->threads[row]]->layers;
		if (x >= 0 && pieces->times_ns[row] <= drawing->end_ns)
			series->parts[MIN((size_t)x, drawing->width - 1)] +=
				(double)pieces->lengths_ns[row] / PER_MILLE;
	}
}

// From far out, most batches are CPU time in one column, and need no look at each row's time.
static bool add_to_one_column(const struct drawing *drawing, const struct batch *batch,
			      struct reach reach)
{
	// Most rows are of one slot, and would wait for each other at a single sum.
	enum { WAYS = 4 };
	double column = floor(pixel_of(drawing, reach.begin_ns));
	if (reach.is_mixed || column < 0 || column >= (double)drawing->width ||
	    pixel_of(drawing, reach.end_ns) > column + 1)
		return false;
	uint64_t threads[BATCH_ROWS], lengths_ns[BATCH_ROWS], sums[MOST_TRACKS + 1][WAYS];
	const struct slot *slots = drawing->slots.items;
	memset(sums, 0, drawing->slots.count * sizeof(*sums));
	batch_read(batch, COLUMN_THREAD, threads);
	batch_read(batch, COLUMN_WEIGHT, lengths_ns);
	for (size_t row = 0, count = batch->count; row < count; row++)
		sums[drawing->slot_of_thread[threads[row]]->number][row % WAYS] += lengths_ns[row];
	for (size_t slot = 0; slot < drawing->slots.count; slot++) {
		for (size_t way = 0; way < WAYS; way++)
			slots[slot].layers[LAYER_CPU].parts[(size_t)column] +=
				(double)sums[slot][way] * drawing->pixels_per_ns;
	}
	return true;
}

static bool is_in_view(const struct drawing *drawing, struct reach reach)
{
	return reach.end_ns >= drawing->begin_ns && reach.begin_ns <= drawing->end_ns;
}

static void add_batch(const struct drawing *drawing, const struct batch *batch, struct reach reach)
{
	bool is_of_event = drawing->tracks->measured.measure;
	if (!is_in_view(drawing, reach) ||
	    (!is_of_event && add_to_one_column(drawing, batch, reach)))
		return;
	struct pieces pieces;
	pieces_read(&pieces, batch);
	(is_of_event ? add_counts : add_pieces)(drawing, &pieces, batch->count);
	if (drawing->tracks->has_layer[LAYER_WAIT])
		name_waits(drawing, &pieces, batch);
}

static struct error *add_chunks(const struct drawing *drawing)
{
	const struct tracks *tracks = drawing->tracks;
	scoped(chunk_reader) struct chunk_reader reader = {0};
	for (size_t chunk = 0; chunk < tracks->chunks.count; chunk++) {
		const struct chunk_reach *reach = &tracks->chunks.items[chunk];
		if (!is_in_view(drawing, reach->whole))
			continue;
		TRY(read_chunk(&reader, tracks->view.profile, chunk, PIECE_COLUMNS));
		for (struct batch batch = {&reader.chunk}; batch_next(&batch);)
			add_batch(drawing, &batch, reach->of_batch[batch.first / BATCH_ROWS]);
	}
	return NULL;
}

void drawing_add_slot(struct drawing *drawing, const struct track *track)
{
	struct slot slot = {track, drawing->slots.count};
	for (size_t layer = 0; layer < LAYERS; layer++)
		slot.layers[layer] = series_new(drawing->width);
	if (track->kind == TRACK_THREAD && drawing->tracks->has_layer[LAYER_WAIT])
		slot.objects = xcalloc(drawing->width, sizeof(*slot.objects));
	vec_push(&drawing->slots, slot);
}

struct slot *drawing_slot_of(const struct drawing *drawing, const struct track *track)
{
	vec_for_each(slot, &drawing->slots) {
		if (slot->track == track)
			return slot;
	}
	return NULL;
}

static const struct track *process_of(const struct tracks *tracks, const struct track *thread)
{
	return &tracks->of_process
			.items[tracks->view.profile->threads.items[thread->index].process];
}

static void add_up(const struct drawing *drawing, struct slot *sum, const struct slot *more)
{
	for (size_t layer = 0; sum && layer < LAYERS; layer++) {
		for (size_t i = 0; i < 2 * (drawing->width + 1); i++)
			sum->layers[layer].parts[i] += more->layers[layer].parts[i];
	}
}

struct error *drawing_fill(struct drawing *drawing)
{
	const struct tracks *tracks = drawing->tracks;
	struct slot *all = drawing->slots.items;
	drawing->slot_of_thread = xcalloc(tracks->of_thread.count, sizeof(struct slot *));
	vec_for_each(thread, &tracks->of_thread)
		drawing->slot_of_thread[thread->index] =
			drawing_slot_of(drawing, thread) ?: drawing_slot_of(drawing, process_of(tracks, thread)) ?: all;
	TRY(add_chunks(drawing));
	vec_for_each(slot, &drawing->slots) {
		if (slot != all)
			add_up(drawing, all, slot);
	}
	vec_for_each(slot, &drawing->slots) {
		if (slot->track->kind == TRACK_THREAD)
			add_up(drawing, drawing_slot_of(drawing, process_of(tracks, slot->track)),
			       slot);
	}
	return NULL;
}
