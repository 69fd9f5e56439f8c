// The records of `perf record -z`. They form one zstd stream, which perf cuts into pieces anywhere.
#pragma once

#include "base/byte_queue.h"
#include "collect/import/format.h"

#include <zstd.h>

// Zero is empty.
struct unpacker {
	ZSTD_DStream *stream;
	ZSTD_inBuffer piece;
	bool may_have_more;
	struct byte_queue plain;
	uint64_t packed_bytes, plain_bytes;
	const char *fault; // why nothing more can be had, or NULL
};

void unpacker_deinit(struct unpacker *unpacker);

// The piece must last until unpacker_next returns false.
void unpacker_feed(struct unpacker *unpacker, struct bytes piece);
// The record is valid until the next call.
bool unpacker_next(struct unpacker *unpacker, struct perf_record *record);
bool unpacker_is_amid_record(const struct unpacker *unpacker);
