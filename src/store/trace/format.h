// The trace on disk: a header, then blocks that each decode on their own. Little-endian.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TRACE_MAGIC "KELVINtr"
#define TRACE_BLOCK_MARKER "\xf5KVb"

enum {
	TRACE_VERSION = 1,
	TRACE_RING_VERSION = 2, // has segments, and only its last seconds count
	TRACE_MOST_BLOCK_BYTES = 16 << 20,
	TRACE_MOST_FIELD_BYTES = 1 << 20,
	// No collection packs so well, and a forged trace could ask for gigabytes with a few bytes.
	TRACE_MOST_EXPANSION = 4096,
	TRACE_FREE_EXPANSION_BYTES = 4 << 20,
};

struct trace_header {
	char magic[8];
	uint32_t version;
	// The one field that is ever overwritten, since a full disk has no room to append the news.
	uint32_t write_errnum;
};
_Static_assert(sizeof(struct trace_header) == 16, "this layout is on users' disks");

enum trace_encoding { TRACE_PLAIN = 0, TRACE_ZSTD = 1 };

// A block counts only if it is whole and its checksum matches. After one that fails, a reader
// looks for the next marker.
struct trace_block {
	char marker[4];
	uint32_t checksum; // the low half of XXH3-64 over the later fields and the payload
	uint32_t stored_bytes;
	uint32_t plain_bytes;
	uint32_t encoding;
};
_Static_assert(sizeof(struct trace_block) == 20, "this layout is on users' disks");

// `block` points to a header that its payload follows.
uint32_t trace_block_checksum(const uint8_t *block, size_t stored_bytes);
