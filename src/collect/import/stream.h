// One run of records, from a file or a pipe, with those that are compressed unpacked.
#pragma once

#include "collect/import/input.h"
#include "collect/import/unpacker.h"

struct record_stream {
	struct input input;
	uint64_t end;		// UINT64_MAX if it is unknown
	uint64_t pending_bytes; // to be skipped before the next record
	struct unpacker unpacker;
	const char *fault; // why it ended early, or NULL
};

void record_stream_deinit(struct record_stream *stream);

// The record is valid until the next call.
bool record_stream_next(struct record_stream *stream, struct perf_record *record);
