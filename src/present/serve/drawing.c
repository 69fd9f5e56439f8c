#include "present/serve/drawing.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "query/names.h"

#include <assert.h>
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
		free(slot->labels);
	}
	vec_deinit(&drawing->slots);
	free(drawing->slot_of_thread);
	map_deinit(&drawing->number_by_name);
}

// Covers whole columns from that of `left` to that of `right`, and then corrects both ends. The
// cast through a signed number is the faster one.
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

static void add_pieces(const struct drawing *drawing, size_t summed, const struct pieces *pieces,
		       size_t count)
{
	const bool begins = stream_lasts(drawing->tracks->catalog.summed.items[summed].stream);
	const double width = (double)drawing->width, scale = drawing->pixels_per_ns;
	for (size_t row = 0; row < count; row++) {
		size_t layer = layer_of(summed, pieces->kinds[row]);
		struct series *series =
			&drawing->slot_of_thread[pieces->threads[row]]->layers[layer];
		double length = (double)(int64_t)(pieces->weights[row] & INT64_MAX) * scale;
		double right = pixel_of(drawing, pieces->times_ns[row]);
		// Its moment is unknown, so it is spread thinly over the period before it.
		if (layer == LAYER_NOT_SAMPLED) {
			double period =
				MIN((double)pieces->times_ns[row], BOOKING_PERIOD_NS) * scale;
			period = MAX(length, period);
			series_cover(series, drawing->width, right - period, right,
				     length / period);
			continue;
		}
		if (begins)
			right += length;
		// Most pieces lie within one column.
		int64_t column = right >= 0 && right < width ? (int64_t)right : -1;
		if (column >= 0 && right - length >= (double)column)
			series->parts[column] += length;
		else
			series_cover(series, drawing->width, right - length, right, 1);
	}
}

// Each column whose middle a piece covers takes its label value.
static void name_pieces(const struct drawing *drawing, const struct label *label,
			const struct pieces *pieces, const struct batch *batch)
{
	uint64_t columns[LABELS_OF_SAMPLE][BATCH_ROWS];
	for (size_t i = 0; i < LABELS_OF_SAMPLE; i++)
		batch_read(batch, COLUMN_LABEL + i, columns[i]);
	for (size_t row = 0; row < batch->count; row++) {
		uint32_t *named = drawing->slot_of_thread[pieces->threads[row]]->labels;
		if (!named)
			continue;
		uint32_t values[LABELS_OF_SAMPLE];
		for (size_t i = 0; i < LABELS_OF_SAMPLE; i++)
			values[i] = (uint32_t)columns[i][row];
		double left = MAX(pixel_of(drawing, pieces->times_ns[row]), 0);
		double right = MIN(pixel_of(drawing, pieces->times_ns[row] + pieces->weights[row]),
				   (double)drawing->width);
		for (long column = left < right ? lround(left) : LONG_MAX; column < lround(right);
		     column++)
			named[column] =
				value_of_label(drawing->tracks->view.profile, label, values);
	}
}

// What takes no time is added so that a column comes out as its sum.
static void add_counts(const struct drawing *drawing, const struct pieces *pieces, size_t count)
{
	for (size_t row = 0; row < count; row++) {
		double x = pixel_of(drawing, pieces->times_ns[row]);
		struct series *series = drawing->slot_of_thread[pieces->threads[row]]->layers;
		if (x >= 0 && pieces->times_ns[row] <= drawing->end_ns)
			series->parts[MIN((size_t)x, drawing->width - 1)] +=
				(double)pieces->weights[row] / PER_MILLE;
	}
}

// From far out, most batches are of the lead in one column, and need no look at each row's time.
static bool add_to_one_column(const struct drawing *drawing, const struct batch *batch,
			      struct reach reach)
{
	// Most rows are of one slot, and would wait for each other at a single sum.
	enum { WAYS = 4 };
	double column = floor(pixel_of(drawing, reach.begin_ns));
	if (reach.is_mixed || column < 0 || column >= (double)drawing->width ||
	    pixel_of(drawing, reach.end_ns) > column + 1)
		return false;
	uint64_t threads[BATCH_ROWS], weights[BATCH_ROWS], sums[MOST_TRACKS + 1][WAYS];
	const struct slot *slots = drawing->slots.items;
	assert(drawing->slots.count <= COUNT_OF(sums));
	memset(sums, 0, drawing->slots.count * sizeof(*sums));
	batch_read(batch, COLUMN_THREAD, threads);
	batch_read(batch, COLUMN_WEIGHT, weights);
	for (size_t row = 0, count = batch->count; row < count; row++)
		sums[drawing->slot_of_thread[threads[row]]->number][row % WAYS] += weights[row];
	for (size_t slot = 0; slot < drawing->slots.count; slot++) {
		for (size_t way = 0; way < WAYS; way++)
			slots[slot].layers[LAYER_LEAD].parts[(size_t)column] +=
				(double)sums[slot][way] * drawing->pixels_per_ns;
	}
	return true;
}

static bool is_in_view(const struct drawing *drawing, struct reach reach)
{
	return reach.end_ns >= drawing->begin_ns && reach.begin_ns <= drawing->end_ns;
}

static void add_batch(const struct drawing *drawing, size_t summed, const struct batch *batch,
		      struct reach reach)
{
	const struct stream *stream = drawing->tracks->catalog.summed.items[summed].stream;
	if (!is_in_view(drawing, reach) || add_to_one_column(drawing, batch, reach))
		return;
	struct pieces pieces;
	pieces_read(&pieces, batch);
	if (is_drawn_as_time(stream))
		add_pieces(drawing, summed, &pieces, batch->count);
	else
		add_counts(drawing, &pieces, batch->count);
	const struct label *label = profile_label(drawing->tracks->view.profile, stream->label);
	if (label && stream_lasts(stream))
		name_pieces(drawing, label, &pieces, batch);
}

static struct error *add_chunks(const struct drawing *drawing)
{
	const struct tracks *tracks = drawing->tracks;
	scoped(chunk_reader) struct chunk_reader reader = {0};
	vec_for_each(reach, &tracks->chunks) {
		if (!is_in_view(drawing, reach->whole))
			continue;
		TRY(read_chunk(&reader, tracks->view.profile,
			       &tracks->catalog.summed.items[reach->summed].stream->samples,
			       reach->index, PIECE_COLUMNS));
		for (struct batch batch = {&reader.chunk}; batch_next(&batch);)
			add_batch(drawing, reach->summed, &batch,
				  reach->of_batch[batch.first / BATCH_ROWS]);
	}
	return NULL;
}

void drawing_add_slot(struct drawing *drawing, const struct track *track)
{
	struct slot slot = {track, drawing->slots.count};
	for (size_t layer = 0; layer < LAYERS; layer++)
		slot.layers[layer] = series_new(drawing->width);
	if (track->kind == TRACK_THREAD && drawing->tracks->has_labels)
		slot.labels = xcalloc(drawing->width, sizeof(*slot.labels));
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
	vec_for_each(thread, &tracks->of_thread) {
		struct slot *slot = drawing_slot_of(drawing, thread)
					    ?: drawing_slot_of(drawing, process_of(tracks, thread));
		drawing->slot_of_thread[thread->index] = slot ?: all;
	}
	TRY(add_chunks(drawing));
	// The first takes each slot before a process takes its threads, so nothing counts twice.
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
