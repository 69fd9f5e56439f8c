// One of the kernel's ring buffers, read in place.
#pragma once

#include "base/buffer.h"

#include <linux/perf_event.h>
#include <stdbool.h>

struct perf_ring {
	int fd; // of the event that owns it, or -1
	struct perf_event_mmap_page *page;
	size_t data_bytes;
	uint64_t head, tail;
	struct buffer unwrapped;
};

// How full a ring of this size is when it is due to be drained.
static inline size_t perf_ring_watermark(size_t data_bytes)
{
	return data_bytes / 4;
}

// Takes over fd. `data_bytes` is a power of two. Returns 0 or an errno value.
int perf_ring_map(struct perf_ring *ring, int fd, size_t data_bytes);
void perf_ring_deinit(struct perf_ring *ring);

// Takes note of what the kernel has written since the last call; returns the room that it has left.
size_t perf_ring_refresh(struct perf_ring *ring);
// The oldest record, valid until it is consumed; NULL if there is none.
const struct perf_event_header *perf_ring_peek(struct perf_ring *ring);
// Frees that record, which has so many bytes after its header.
void perf_ring_consume(struct perf_ring *ring, size_t body_bytes);
