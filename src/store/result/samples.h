// The samples of a stream: compressed columns, in chunks, in time order.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

enum { SAMPLE_CHUNK_ROWS = 1 << 16 };
enum { LABELS_OF_SAMPLE = 2 };

enum sample_column {
	COLUMN_TIME,
	COLUMN_WEIGHT,
	COLUMN_STACK,
	COLUMN_THREAD,
	COLUMN_CPU,  // NO_INDEX for none
	COLUMN_KIND, // enum sample_kind
	// The threads that were running or ready to. With TIMING_SHARED, those whose time the
	// weight is; with none, the sample takes no time.
	COLUMN_CONCURRENCY,
	// These are 0 for none.
	COLUMN_TASK,   // a span name
	COLUMN_FRAME,  // 1 + the index of a span
	COLUMN_REGION, // a span name
	COLUMN_LABEL,  // label values, each of another label, in any order
	// While a result is made, the samples of all streams lie in one table. Never stored.
	COLUMN_STREAM = COLUMN_LABEL + LABELS_OF_SAMPLE,
	SAMPLE_COLUMNS
};

#define ALL_COLUMNS ((1U << SAMPLE_COLUMNS) - 1)
#define LABEL_COLUMNS (((1U << LABELS_OF_SAMPLE) - 1) << COLUMN_LABEL)

struct sample_chunk {
	uint64_t first_ns, last_ns;
	uint32_t rows;
	struct buffer columns[SAMPLE_COLUMNS]; // empty if all zeros
};

struct sample_table {
	VEC(struct sample_chunk) chunks;
	struct sample_chunk open;  // being appended to, and not yet compressed
	struct held_samples *held; // see plain_samples.h; usually NULL
};

void sample_chunk_deinit(struct sample_chunk *chunk);
void sample_table_deinit(struct sample_table *table);

struct sample {
	uint64_t time_ns, weight;
	uint32_t stack, thread, cpu, kind;
	uint32_t concurrency, task, frame, region;
	uint32_t labels[LABELS_OF_SAMPLE];
	uint32_t stream;
};

// A sample that is earlier than the one before it is given that one's time.
void samples_append(struct sample_table *table, struct sample sample);
// Call after the last one: only then are all of them in `chunks`.
void samples_finish(struct sample_table *table);

// One chunk, decoded. At 7 MB, it belongs on the heap.
struct sample_rows {
	uint32_t count;
	uint64_t columns[SAMPLE_COLUMNS][SAMPLE_CHUNK_ROWS];
};

// For rows that were decoded with all their columns.
struct sample sample_at(const struct sample_rows *rows, size_t row);
// The bit (1 << column) of each that has to be decoded. The others are all zeros.
unsigned stored_columns(const struct sample_chunk *chunk);

struct profile;

// Decodes the columns whose bit (1 << column) is in `wanted`. Indexes and kinds come out
// checked against the profile.
struct error *profile_decode_samples(const struct profile *profile,
				     const struct sample_chunk *chunk, unsigned wanted,
				     struct sample_rows *rows);
// Replaces each value of a column, other than that of times, by what `map` makes of it.
struct error *samples_map_column(const struct profile *profile, struct sample_table *table,
				 enum sample_column column,
				 uint64_t (*map)(void *context, uint64_t value), void *context);
