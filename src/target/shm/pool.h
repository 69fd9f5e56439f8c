// The memory through which one library in one process sends records to the collector.
//
// A thread takes the lowest free chunk, appends records, and closes it when it is full or the
// thread ends. The collector reads open chunks as they grow, and frees closed ones. So one busy
// thread can use the whole pool for a burst, while a quiet process touches only a few pages.
//
// The file is a header page and then extents of chunks. It is sparse, and each side maps a piece
// when it first needs it. Neither takes an address or a bound from it.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#define POOL_MAGIC UINT64_C(0x6c6f6f706e766c6b)

// The largest that a kernel for this CPU may have.
#ifdef __aarch64__
enum { POOL_PAGE_BYTES = 64 << 10 };
#else
enum { POOL_PAGE_BYTES = 4096 };
#endif

enum {
	POOL_CLOSING_BYTES = 4096, // a closed chunk takes about this much more than it holds
	POOL_CHUNK_BYTES = 128 << 10,
	POOL_EXTENT_CHUNKS = 32,
	POOL_EXTENT_BYTES = POOL_EXTENT_CHUNKS * POOL_CHUNK_BYTES,
	POOL_MOST_EXTENTS = 256,
	POOL_MOST_PAYLOAD_BYTES = 64 << 10,
};

struct pool_header {
	uint64_t magic;
	_Atomic uint64_t last_sequence;
	_Atomic int64_t backlog_bytes; // in closed chunks
	_Atomic uint64_t dropped;
	_Atomic uint32_t is_abandoned;		   // the collector reads no more
	_Atomic uint32_t taken[POOL_MOST_EXTENTS]; // a bit for each chunk
};
_Static_assert(sizeof(struct pool_header) <= POOL_PAGE_BYTES, "the header has one page");

#define POOL_CHUNK_CLOSED (UINT32_C(1) << 31)

struct pool_chunk {
	_Atomic uint64_t sequence; // the order of taking; 0 until the other fields are set
	_Atomic uint32_t filled;   // bytes of whole records, and POOL_CHUNK_CLOSED
	_Atomic int32_t tid;	   // in the target's PID namespace
	uint8_t records[];
};

enum { POOL_CHUNK_ROOM = POOL_CHUNK_BYTES - sizeof(struct pool_chunk) };

// Its payload follows, padded to 8 bytes.
struct pool_record {
	uint32_t size;
	uint16_t type;
	uint16_t check;
};

static inline struct pool_record pool_record_of(uint16_t type, uint32_t size)
{
	return (struct pool_record){size, type, (uint16_t)(0xa5c3 ^ size ^ type * 0x101U)};
}

static inline size_t pool_record_bytes(size_t payload_bytes)
{
	return sizeof(struct pool_record) + ((payload_bytes + 7) & ~(size_t)7);
}

// What a closed chunk adds to the backlog.
static inline int64_t pool_backlog_of(uint32_t filled)
{
	return (int64_t)filled + POOL_CLOSING_BYTES;
}

// Address space counts against a program's limits, so the pieces double from one chunk until they
// are whole extents.
enum { POOL_SMALL_PIECES = 6, POOL_MOST_PIECES = POOL_SMALL_PIECES + POOL_MOST_EXTENTS - 1 };
_Static_assert(1 << (POOL_SMALL_PIECES - 1) == POOL_EXTENT_CHUNKS, "they fill the first extent");

static inline uint32_t pool_piece_of(uint32_t chunk)
{
	if (chunk >= POOL_EXTENT_CHUNKS)
		return POOL_SMALL_PIECES - 1 + chunk / POOL_EXTENT_CHUNKS;
	return chunk ? 32 - (uint32_t)__builtin_clz(chunk) : 0;
}

static inline uint32_t pool_first_chunk_of(uint32_t piece)
{
	return piece < POOL_SMALL_PIECES ? (1U << piece) / 2
					 : (piece - POOL_SMALL_PIECES + 1) * POOL_EXTENT_CHUNKS;
}

static inline size_t pool_piece_bytes(uint32_t piece)
{
	return (size_t)(pool_first_chunk_of(piece + 1) - pool_first_chunk_of(piece)) *
	       POOL_CHUNK_BYTES;
}

// One side's mappings of a pool.
struct pool_view {
	struct pool_header *header;
	uint32_t extent_count;
	bool grows_unlocked; // even after mlockall
	_Atomic(uint8_t *) pieces[POOL_MOST_PIECES];
};

// Each piece is mapped along with the page before it, and is locked if that is. From a size of 0,
// mremap makes a second mapping of the same file, so no descriptor has to stay open.
static inline bool pool_map_piece(struct pool_view *view, uint32_t piece)
{
	void *page_before =
		piece ? view->pieces[piece - 1] + pool_piece_bytes(piece - 1) - POOL_PAGE_BYTES
		      : (uint8_t *)view->header;
	if (view->grows_unlocked)
		munlock(page_before, POOL_PAGE_BYTES);
	size_t size = POOL_PAGE_BYTES + pool_piece_bytes(piece);
	uint8_t *none = NULL, *mapped = mremap(page_before, 0, size, MREMAP_MAYMOVE);
	if (mapped == MAP_FAILED)
		return false;
	if (!atomic_compare_exchange_strong(&view->pieces[piece], &none, mapped + POOL_PAGE_BYTES))
		munmap(mapped, size);
	return true;
}

// NULL if it cannot be mapped.
static inline struct pool_chunk *pool_chunk_at(struct pool_view *view, uint32_t index)
{
	uint32_t wanted = pool_piece_of(index);
	for (uint32_t piece = 0; !view->pieces[wanted]; piece++) {
		if (!view->pieces[piece] && !pool_map_piece(view, piece))
			return NULL;
	}
	size_t offset = (size_t)(index - pool_first_chunk_of(wanted)) * POOL_CHUNK_BYTES;
	return (struct pool_chunk *)(view->pieces[wanted] + offset);
}
