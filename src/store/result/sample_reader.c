#include "store/result/sample_reader.h"

#include "base/cleanup.h"

#include <assert.h>

struct sample_cursor {
	uint64_t time_ns; // of `row`
	size_t order;	  // in which the tables were added
	struct sample_table table;
	bool owns_table;
	uint32_t stream, row;
	size_t next_chunk;
	unsigned filled; // the columns of `rows` that are not all zeros
	struct sample_rows rows;
};

static void cursor_free(struct sample_cursor *cursor)
{
	if (cursor->owns_table)
		sample_table_deinit(&cursor->table);
	free(cursor);
}

void sample_reader_deinit(struct sample_reader *reader)
{
	vec_for_each(cursor, &reader->heap)
		cursor_free(*cursor);
	vec_deinit(&reader->heap);
	error_free(take_pointer(&reader->failure));
}

// Reads the time of its row, from the next chunk if need be. False if there is no row.
static bool find_row(struct sample_reader *reader, struct sample_cursor *cursor)
{
	while (cursor->row >= cursor->rows.count) {
		if (reader->failure || cursor->next_chunk == cursor->table.chunks.count)
			return false;
		const struct sample_chunk *chunk =
			&cursor->table.chunks.items[cursor->next_chunk++];
		// A column that only the chunk before had is decoded too, which clears it.
		unsigned wanted = cursor->filled | stored_columns(chunk);
		cursor->filled = stored_columns(chunk);
		cursor->row = 0;
		reader->failure =
			profile_decode_samples(reader->profile, chunk, wanted, &cursor->rows);
	}
	cursor->time_ns = cursor->rows.columns[COLUMN_TIME][cursor->row];
	return true;
}

static bool is_before(const struct sample_cursor *a, const struct sample_cursor *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->order < b->order;
}

static void add_cursor(struct sample_reader *reader, const struct sample_table *table,
		       uint32_t stream, bool owns_table)
{
	assert(!table->open.rows);
	// Columns that stay zero are never touched, and so take no memory.
	struct sample_cursor *cursor = xcalloc(1, sizeof(*cursor));
	cursor->order = reader->heap.count;
	cursor->table = *table;
	cursor->owns_table = owns_table;
	cursor->stream = stream;
	if (!find_row(reader, cursor)) {
		cursor_free(cursor);
		return;
	}
	size_t at = vec_push(&reader->heap, cursor);
	struct sample_cursor **heap = reader->heap.items;
	for (; at && is_before(cursor, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = cursor;
}

void sample_reader_add(struct sample_reader *reader, const struct sample_table *table,
		       uint32_t stream)
{
	add_cursor(reader, table, stream, false);
}

void sample_reader_take(struct sample_reader *reader, struct sample_table *table)
{
	add_cursor(reader, table, 0, true);
	*table = (struct sample_table){0};
}

static void sift_down(struct sample_cursor **heap, size_t count)
{
	struct sample_cursor *moved = heap[0];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_before(heap[child + 1], heap[child]);
		if (is_before(moved, heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

bool sample_reader_next(struct sample_reader *reader, struct sample *sample)
{
	if (!reader->heap.count || reader->failure)
		return false;
	struct sample_cursor *cursor = reader->heap.items[0];
	*sample = sample_at(&cursor->rows, cursor->row++);
	sample->stream += cursor->stream;
	if (!find_row(reader, cursor)) {
		reader->heap.items[0] = reader->heap.items[--reader->heap.count];
		cursor_free(cursor);
	}
	if (reader->heap.count > 1)
		sift_down(reader->heap.items, reader->heap.count);
	return true;
}

struct error *profile_deal_samples(struct profile *profile)
{
	unsigned stored = 0;
	vec_for_each(chunk, &mixed_samples(profile)->chunks)
		stored |= stored_columns(chunk);
	if (!(stored & 1U << COLUMN_STREAM))
		return NULL;
	scoped(sample_reader) struct sample_reader reader = {profile};
	sample_reader_take(&reader, mixed_samples(profile));
	for (struct sample sample; sample_reader_next(&reader, &sample);) {
		struct sample_table *own = &profile->streams.items[sample.stream].samples;
		sample.stream = 0;
		samples_append(own, sample);
	}
	vec_for_each(stream, &profile->streams)
		samples_finish(&stream->samples);
	return take_pointer(&reader.failure);
}
