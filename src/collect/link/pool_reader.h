// Takes records out of a pool that the target may have overwritten with anything.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "base/vec.h"
#include "target/shm/pool.h"

struct chunk_progress {
	uint64_t sequence;
	uint32_t consumed;
	bool is_damaged;
};

struct ready_chunk {
	uint64_t sequence;
	uint32_t index;
	uint32_t state; // its `filled` at the look
};

// Zero is one without a pool.
struct pool_reader {
	struct pool_view view;
	VEC(struct chunk_progress) progress; // by index
	VEC(struct ready_chunk) ready;
	uint64_t horizon; // chunks taken later are left for later
	uint64_t dropped;
	bool is_damaged;
};

struct pool_visitor {
	// Comes before the records that follow from this thread. False if it cannot be one.
	bool (*thread)(void *context, int32_t tid);
	// False if the record makes no sense.
	bool (*record)(void *context, uint16_t type, struct bytes payload);
	void *context;
	struct buffer *scratch;
};

// Makes a pool, and returns a descriptor for the target; or -1 with errno set.
int pool_reader_open(struct pool_reader *reader);
void pool_reader_deinit(struct pool_reader *reader);

// Moves the horizon to the present, and notes the records before it. The kernel has reported their
// threads and code by now, and each thread has closed its earlier chunks.
void pool_reader_look(struct pool_reader *reader);
// Visits the noted records, those of a thread in order. Returns true if it stopped at `most_bytes`:
// the next look finds the rest.
bool pool_reader_read(struct pool_reader *reader, const struct pool_visitor *visitor,
		      size_t most_bytes);
