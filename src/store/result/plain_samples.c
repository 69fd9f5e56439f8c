#include "store/result/plain_samples.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/workers.h"

#include <sys/mman.h>

enum { SHARES = 8, SLAB_BYTES = 16 << 20, HUGE_PAGE_BYTES = 2 << 20 };

// One worker's part of the chunks, and the memory that they are in.
struct held_share {
	const struct profile *profile;
	const struct sample_table *table;
	struct plain_chunk *chunks;
	size_t first_chunk;
	VEC(uint8_t *) slabs;
	size_t used_bytes; // of the last slab
	struct error *failure;
};

struct held_samples {
	struct plain_chunk *chunks;
	struct held_share shares[SHARES];
};

void held_samples_free(struct held_samples *held)
{
	if (!held)
		return;
	for (struct held_share *share = held->shares; share < held->shares + SHARES; share++) {
		vec_for_each(slab, &share->slabs)
			free(*slab);
		vec_deinit(&share->slabs);
		error_free(share->failure);
	}
	free(held->chunks);
	free(held);
}

static void *take_room(struct held_share *share, size_t bytes)
{
	bytes += -bytes % sizeof(uint64_t);
	if (!share->slabs.count || share->used_bytes + bytes > SLAB_BYTES) {
		uint8_t *slab = xmalloc(SLAB_BYTES);
		vec_push(&share->slabs, slab);
		// Faulting in small pages would take longer than decoding.
		share->used_bytes = -(uintptr_t)slab % HUGE_PAGE_BYTES;
		if (share->table->chunks.count > SHARES)
			madvise(slab + share->used_bytes, SLAB_BYTES - share->used_bytes,
				MADV_HUGEPAGE);
	}
	share->used_bytes += bytes;
	return vec_last(&share->slabs) + share->used_bytes - bytes;
}

static inline uint64_t get(const void *values, size_t row, unsigned bytes)
{
	return bytes == 1   ? ((const uint8_t *)values)[row]
	       : bytes == 2 ? ((const uint16_t *)values)[row]
	       : bytes == 4 ? ((const uint32_t *)values)[row]
	       : bytes == 8 ? ((const uint64_t *)values)[row]
			    : 0;
}

// Has the function inlined for each width, as a constant.
#define FOR_WIDTH(bytes, function, ...)                                                            \
	((bytes) == 1	? function(1, __VA_ARGS__)                                                 \
	 : (bytes) == 2 ? function(2, __VA_ARGS__)                                                 \
	 : (bytes) == 4 ? function(4, __VA_ARGS__)                                                 \
	 : (bytes) == 8 ? function(8, __VA_ARGS__)                                                 \
			: function(0, __VA_ARGS__))
#define ALWAYS_INLINE inline __attribute__((always_inline))

static ALWAYS_INLINE void put_all(unsigned bytes, const uint64_t *values, size_t count,
				  uint64_t base, void *room)
{
	for (size_t row = 0; row < count; row++)
		memcpy((uint8_t *)room + row * bytes, &(uint64_t){values[row] - base}, bytes);
}

static struct plain_column hold_column(struct held_share *share, const uint64_t *values,
				       size_t count)
{
	uint64_t least = UINT64_MAX, most = 0;
	for (size_t row = 0; row < count; row++) {
		least = MIN(least, values[row]);
		most = MAX(most, values[row]);
	}
	unsigned bytes = most > least;
	while (bytes && bytes < sizeof(uint64_t) && (most - least) >> 8 * bytes)
		bytes *= 2;
	void *room = take_room(share, count * bytes);
	FOR_WIDTH(bytes, put_all, values, count, least, room);
	return (struct plain_column){room, least, bytes};
}

static void hold_share(void *context)
{
	struct held_share *share = context;
	const struct sample_table *table = share->table;
	scoped_free struct sample_rows *rows = xmalloc(sizeof(*rows));
	for (size_t index = share->first_chunk; index < table->chunks.count; index += SHARES) {
		const struct sample_chunk *packed = &table->chunks.items[index];
		unsigned stored = stored_columns(packed);
		if ((share->failure = profile_decode_samples(share->profile, packed, stored, rows)))
			return;
		struct plain_chunk *chunk = &share->chunks[index];
		chunk->count = rows->count;
		for (size_t column = 0; column < SAMPLE_COLUMNS; column++) {
			if (stored & 1U << column)
				chunk->columns[column] =
					hold_column(share, rows->columns[column], rows->count);
		}
	}
}

static struct error *hold_table(const struct profile *profile, struct sample_table *table)
{
	scoped(workers) struct workers workers = WORKERS_INIT;
	struct held_samples *held = xcalloc(1, sizeof(*held));
	held->chunks = xcalloc(table->chunks.count, sizeof(*held->chunks));
	for (size_t i = 0; i < MIN(SHARES, table->chunks.count); i++) {
		held->shares[i] = (struct held_share){profile, table, held->chunks, i};
		workers_add(&workers, hold_share, &held->shares[i]);
	}
	workers_run(&workers);
	for (size_t i = 0; i < SHARES; i++) {
		struct error *err = take_pointer(&held->shares[i].failure);
		if (err) {
			held_samples_free(held);
			return err;
		}
	}
	table->held = held;
	return NULL;
}

struct error *profile_hold_samples(struct profile *profile)
{
	vec_for_each(stream, &profile->streams) {
		if (stream->samples.chunks.count && !stream->samples.held)
			TRY(hold_table(profile, &stream->samples));
	}
	return NULL;
}

void chunk_reader_deinit(struct chunk_reader *reader)
{
	free(reader->decoded);
}

struct error *read_chunk(struct chunk_reader *reader, const struct profile *profile,
			 const struct sample_table *table, size_t chunk, unsigned wanted)
{
	if (table->held) {
		reader->chunk = table->held->chunks[chunk];
		return NULL;
	}
	if (!reader->decoded)
		reader->decoded = xmalloc(sizeof(*reader->decoded));
	wanted &= stored_columns(&table->chunks.items[chunk]);
	TRY(profile_decode_samples(profile, &table->chunks.items[chunk], wanted, reader->decoded));
	reader->chunk.count = reader->decoded->count;
	for (size_t column = 0; column < SAMPLE_COLUMNS; column++)
		reader->chunk.columns[column] =
			(struct plain_column){reader->decoded->columns[column], 0,
					      wanted & 1U << column ? sizeof(uint64_t) : 0};
	return NULL;
}

bool batch_next(struct batch *batch)
{
	batch->first = batch->end;
	batch->end = MIN(batch->first + BATCH_ROWS, batch->chunk->count);
	batch->count = batch->end - batch->first;
	return batch->count;
}

static bool is_whole(const struct batch *batch)
{
	return batch->count == batch->end - batch->first;
}

enum { RUN_ROWS = 16 };

static bool drops_run(const uint32_t numbers[static RUN_ROWS])
{
	uint32_t common_bits = NO_INDEX;
	for (size_t row = 0; row < RUN_ROWS; row++)
		common_bits &= numbers[row];
	return common_bits == NO_INDEX;
}

void batch_narrow(struct batch *batch, uint32_t *numbers)
{
	bool was_whole = is_whole(batch);
	uint32_t kept = 0;
	for (uint32_t row = 0, count = batch->count; row < count; row++) {
		// Most filters keep few rows.
		if (row % RUN_ROWS == 0 && count - row >= RUN_ROWS && drops_run(&numbers[row])) {
			row += RUN_ROWS - 1;
			continue;
		}
		uint32_t number = numbers[row];
		batch->offsets[kept] = was_whole ? (uint16_t)row : batch->offsets[row];
		numbers[kept] = number;
		kept += number != NO_INDEX;
	}
	batch->count = kept;
}

static ALWAYS_INLINE void get_all(unsigned bytes, const struct batch *batch,
				  struct plain_column column, uint64_t *restrict values)
{
	const size_t first = batch->first, count = batch->count;
	// Compilers use vector instructions where the count is a constant.
	if (count == BATCH_ROWS) {
		for (size_t row = 0; row < BATCH_ROWS; row++)
			values[row] = column.base + get(column.values, first + row, bytes);
	} else if (is_whole(batch)) {
		for (size_t row = 0; row < count; row++)
			values[row] = column.base + get(column.values, first + row, bytes);
	} else {
		for (size_t row = 0; row < count; row++)
			values[row] = column.base +
				      get(column.values, first + batch->offsets[row], bytes);
	}
}

void batch_read(const struct batch *batch, enum sample_column column,
		uint64_t values[static restrict BATCH_ROWS])
{
	struct plain_column plain = batch->chunk->columns[column];
	FOR_WIDTH(plain.value_bytes, get_all, batch, plain, values);
}
