#include "collect/link/pool_reader.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/link/shared_file.h"

#include <errno.h>

int pool_reader_open(struct pool_reader *reader)
{
	scoped_fd int fd = -1;
	uint32_t extents = POOL_MOST_EXTENTS;
	// 'ulimit -f' applies to it.
	for (; extents; extents /= 2) {
		fd = shared_file_create("kelvin-records",
					POOL_PAGE_BYTES + (size_t)extents * POOL_EXTENT_BYTES);
		if (fd >= 0 || errno != EFBIG)
			break;
	}
	struct pool_header *header = fd < 0 ? NULL : shared_file_map(fd, POOL_PAGE_BYTES);
	if (!header)
		return -1;
	header->magic = POOL_MAGIC;
	reader->view.header = header;
	reader->view.extent_count = extents;
	return take_fd(&fd);
}

void pool_reader_deinit(struct pool_reader *reader)
{
	struct pool_view *view = &reader->view;
	if (!view->header)
		return;
	view->header->is_abandoned = true;
	munmap(view->header, POOL_PAGE_BYTES);
	for (uint32_t i = 0; i < POOL_MOST_PIECES && view->pieces[i]; i++)
		munmap(view->pieces[i] - POOL_PAGE_BYTES, POOL_PAGE_BYTES + pool_piece_bytes(i));
	vec_deinit(&reader->progress);
	vec_deinit(&reader->ready);
}

static int compare_sequences(const void *left, const void *right)
{
	return COMPARE(((const struct ready_chunk *)left)->sequence,
		       ((const struct ready_chunk *)right)->sequence);
}

static void note_if_ready(struct pool_reader *reader, uint32_t index)
{
	const struct pool_chunk *chunk = pool_chunk_at(&reader->view, index);
	uint64_t sequence = chunk ? chunk->sequence : 0;
	reader->is_damaged |= !chunk || sequence > reader->view.header->last_sequence;
	// A chunk that was taken during this look waits for the next: its thread's earlier chunk
	// may have grown since it was looked at.
	if (!sequence || sequence > reader->horizon)
		return;
	if (index >= reader->progress.count)
		vec_resize(&reader->progress, index + 1);
	struct chunk_progress *progress = &reader->progress.items[index];
	if (progress->sequence != sequence)
		*progress = (struct chunk_progress){sequence};
	// Pairs with the release in runtime_commit.
	uint32_t state = atomic_load_explicit(&chunk->filled, memory_order_acquire);
	if (state != progress->consumed)
		vec_push(&reader->ready, (struct ready_chunk){sequence, index, state});
}

static void note_ready_chunks(struct pool_reader *reader)
{
	reader->ready.count = 0;
	for (uint32_t extent = 0; extent < reader->view.extent_count; extent++) {
		for (uint32_t taken = reader->view.header->taken[extent]; taken; taken &= taken - 1)
			note_if_ready(reader,
				      extent * POOL_EXTENT_CHUNKS + (uint32_t)__builtin_ctz(taken));
	}
	vec_sort(&reader->ready, compare_sequences);
}

void pool_reader_look(struct pool_reader *reader)
{
	const struct pool_header *header = reader->view.header;
	if (!header)
		return;
	uint64_t dropped = header->dropped;
	// No program drops this many between two looks.
	bool is_credible = dropped >= reader->dropped && (dropped - reader->dropped) >> 40 == 0;
	if (header->magic == POOL_MAGIC && is_credible)
		reader->dropped = dropped;
	else
		reader->is_damaged = true;
	reader->horizon = header->last_sequence;
	note_ready_chunks(reader);
}

static bool visit_records(const struct pool_visitor *visitor, struct reader in)
{
	while (in.left) {
		const struct pool_record *record = (const void *)reader_take(&in, sizeof(*record));
		if (!record || record->size > POOL_MOST_PAYLOAD_BYTES ||
		    record->check != pool_record_of(record->type, record->size).check)
			return false;
		const uint8_t *payload =
			reader_take(&in, pool_record_bytes(record->size) - sizeof(*record));
		if (!payload || !visitor->record(visitor->context, record->type,
						 (struct bytes){payload, record->size}))
			return false;
	}
	return true;
}

// Returns how many bytes it read.
static size_t read_chunk(struct pool_reader *reader, const struct pool_visitor *visitor,
			 struct ready_chunk ready)
{
	uint32_t index = ready.index, state = ready.state;
	struct pool_chunk *chunk = pool_chunk_at(&reader->view, index);
	struct chunk_progress *progress = &reader->progress.items[index];
	uint32_t filled = state & ~POOL_CHUNK_CLOSED;
	progress->is_damaged |= filled > POOL_CHUNK_ROOM || filled < progress->consumed;
	size_t size = progress->is_damaged ? 0 : filled - progress->consumed;
	if (size) {
		// The target can still write there, so only a copy stays as it was checked.
		visitor->scratch->size = 0;
		buffer_append(visitor->scratch, chunk->records + progress->consumed, size);
		progress->is_damaged =
			!visitor->thread(visitor->context, chunk->tid) ||
			!visit_records(visitor, reader_of(visitor->scratch->data, size));
	}
	progress->consumed = filled;
	reader->is_damaged |= progress->is_damaged;
	// Its bit is cleared last, since a thread may take the chunk at once.
	if (state & POOL_CHUNK_CLOSED) {
		struct pool_header *header = reader->view.header;
		chunk->sequence = 0;
		header->backlog_bytes -= pool_backlog_of(MIN(filled, (uint32_t)POOL_CHUNK_ROOM));
		header->taken[index / POOL_EXTENT_CHUNKS] &= ~(1U << index % POOL_EXTENT_CHUNKS);
	}
	return size;
}

bool pool_reader_read(struct pool_reader *reader, const struct pool_visitor *visitor,
		      size_t most_bytes)
{
	size_t bytes = 0, done = 0;
	while (done < reader->ready.count && bytes < most_bytes)
		bytes += read_chunk(reader, visitor, reader->ready.items[done++]);
	bool has_more = done < reader->ready.count;
	reader->ready.count = 0;
	return has_more;
}
