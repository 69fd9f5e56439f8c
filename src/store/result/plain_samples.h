// Samples without compression, as queries scan them. A report decodes each chunk in passing. The
// viewer, which asks again and again, holds them all, in as few bytes as each column needs.
#pragma once

#include "store/result/profile.h"

struct plain_column {
	const void *values; // less `base`
	uint64_t base;
	unsigned value_bytes; // 0, 1, 2, 4 or 8
};

struct plain_chunk {
	uint32_t count;
	struct plain_column columns[SAMPLE_COLUMNS];
};

// Of all its streams, whose tables then own them. No query may run meanwhile.
struct error *profile_hold_samples(struct profile *profile);
// Also takes NULL.
void held_samples_free(struct held_samples *held);

// Zero is ready.
struct chunk_reader {
	struct sample_rows *decoded;
	struct plain_chunk chunk;
};

void chunk_reader_deinit(struct chunk_reader *reader);
// Makes it the reader's chunk. Only the columns whose bit (1 << column) is in `wanted` may be read.
struct error *read_chunk(struct chunk_reader *reader, const struct profile *profile,
			 const struct sample_table *table, size_t chunk, unsigned wanted);

// So few that several columns of them stay in the nearest cache.
enum { BATCH_ROWS = 512 };

// Some rows of a chunk, in order.
struct batch {
	const struct plain_chunk *chunk;
	uint32_t first, end; // they lie from here up to there
	uint32_t count;
	uint16_t offsets[BATCH_ROWS]; // from `first`; not kept while none is missing
};

// Moves on to all of the next rows. Start with only `chunk` set. False after the last.
bool batch_next(struct batch *batch);
// Drops the rows whose number is NO_INDEX, from `numbers` too.
void batch_narrow(struct batch *batch, uint32_t *numbers);
void batch_read(const struct batch *batch, enum sample_column column,
		uint64_t values[static restrict BATCH_ROWS]);
