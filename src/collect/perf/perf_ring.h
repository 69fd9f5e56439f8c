// One of the kernel's ring buffers, read in place. A position counts all bytes since its start.
#pragma once

#include "base/buffer.h"
#include "collect/perf/perf_decode.h"

struct perf_ring {
	int fd; // of the event that owns it, or -1
	struct perf_event_mmap_page *page;
	size_t data_bytes;
	// If all its samples end with a copy of the stack: the most that comes before. Otherwise 0.
	size_t most_field_bytes;
};

// How full a ring of this size is when it is due to be drained.
static inline size_t perf_ring_watermark(size_t data_bytes)
{
	return data_bytes / 4;
}

// Takes over fd. `data_bytes` is a power of two. Returns 0 or an errno value.
int perf_ring_map(struct perf_ring *ring, int fd, size_t data_bytes);
void perf_ring_deinit(struct perf_ring *ring);

// The end of what the kernel has written.
static inline uint64_t perf_ring_head(const struct perf_ring *ring)
{
	// Pairs with the kernel's barrier between writing a record and publishing the head.
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

// The start of what has not been freed.
static inline uint64_t perf_ring_tail(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE);
}

static inline size_t perf_ring_used_bytes(const struct perf_ring *ring)
{
	uint64_t tail = perf_ring_tail(ring); // first, so that it cannot have passed the head
	return perf_ring_head(ring) - tail;
}

// Whether a ring that is so full may have had to drop a sample of this event.
static inline bool perf_ring_lacks_room(const struct perf_ring *ring, size_t used_bytes,
					const struct perf_event_attr *attr)
{
	enum { MOST_BYTES_BESIDE_STACK = 4096 };
	return used_bytes + attr->sample_stack_user + MOST_BYTES_BESIDE_STACK > ring->data_bytes;
}

static inline void perf_ring_free_up_to(struct perf_ring *ring, uint64_t position)
{
	// Pairs with the kernel's read of the tail before it writes over a record.
	__atomic_store_n(&ring->page->data_tail, position, __ATOMIC_RELEASE);
}

// Reads the record at `*position`, and moves that past it. One that wraps around is put together in
// `unwrapped`. False at `head`. What has been freed may be read too, but can be anything.
bool perf_ring_read(const struct perf_ring *ring, uint64_t *position, uint64_t head,
		    struct buffer *unwrapped, struct perf_record *record);
