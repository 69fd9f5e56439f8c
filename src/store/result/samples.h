// The samples of a result: compressed columns, in chunks, in time order.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

enum { SAMPLE_CHUNK_ROWS = 1 << 16 };
// No row of a wait, preemption or blame lasts longer, so a time filter need look back no further.
#define LONGEST_OFF_CPU_ROW_NS UINT64_C(2000000000)

enum sample_column {
	COLUMN_TIME,
	COLUMN_WEIGHT,
	COLUMN_STACK,
	COLUMN_THREAD,
	COLUMN_CPU,
	COLUMN_KIND, // enum sample_kind
	// The threads that were running or ready to. Of blame, those that waited throughout the
	// row; with none, it takes no time.
	COLUMN_CONCURRENCY,
	// These are 0 for none.
	COLUMN_TASK,   // a span name
	COLUMN_FRAME,  // 1 + the index of a span
	COLUMN_REGION, // a span name
	COLUMN_OBJECT, // a sync object
	COLUMN_EVENT,  // 1 + the index of one; never stored, see finalize/event_samples.h
	SAMPLE_COLUMNS
};

struct sample_chunk {
	uint64_t first_ns, last_ns;
	uint32_t rows;
	struct buffer columns[SAMPLE_COLUMNS]; // empty if all zeros
};

struct sample_table {
	VEC(struct sample_chunk) chunks;
	struct sample_chunk open;   // being appended to, and not yet compressed
	struct held_samples *held;  // see plain_samples.h; usually NULL
	struct sample_index *index; // for queries to find; not owned, and usually NULL
};

void sample_chunk_deinit(struct sample_chunk *chunk);
void sample_table_deinit(struct sample_table *table);

struct sample {
	uint64_t time_ns, weight_ns;
	uint32_t stack, thread, cpu, kind;
	uint32_t concurrency, task, frame, region, object, event;
};

// A sample that is earlier than the one before it is given that one's time.
void samples_append(struct sample_table *table, struct sample sample);
// Call after the last one: only then are all of them in `chunks`.
void samples_finish(struct sample_table *table);

// One chunk, decoded. At 6 MB, it belongs on the heap.
struct sample_rows {
	uint32_t count;
	uint64_t columns[SAMPLE_COLUMNS][SAMPLE_CHUNK_ROWS];
};

// For rows that were decoded with all their columns.
struct sample sample_at(const struct sample_rows *rows, size_t row);

struct profile;

// Decodes the columns whose bit (1 << column) is in `wanted`. Indexes and kinds come out
// checked against the profile.
struct error *profile_decode_samples(const struct profile *profile, size_t chunk, unsigned wanted,
				     struct sample_rows *rows);
