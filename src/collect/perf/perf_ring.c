#include "collect/perf/perf_ring.h"

#include "base/cleanup.h"

#include <assert.h>
#include <errno.h>
#include <sys/mman.h>

static size_t mapped_bytes(const struct perf_ring *ring)
{
	return (size_t)sysconf(_SC_PAGESIZE) + ring->data_bytes;
}

int perf_ring_map(struct perf_ring *ring, int fd, size_t data_bytes)
{
	*ring = (struct perf_ring){.fd = fd, .data_bytes = data_bytes};
	void *page = mmap(NULL, mapped_bytes(ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return errno;
	ring->page = page;
	return 0;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (ring->page)
		munmap(take_pointer(&ring->page), mapped_bytes(ring));
	close_fd(&ring->fd);
	buffer_deinit(&ring->unwrapped);
}

size_t perf_ring_refresh(struct perf_ring *ring)
{
	// Pairs with the kernel's barrier between writing a record and publishing the head.
	ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	return ring->data_bytes - (ring->head - ring->tail);
}

const struct perf_event_header *perf_ring_peek(struct perf_ring *ring)
{
	if (ring->tail == ring->head)
		return NULL;
	const uint8_t *data = (const uint8_t *)ring->page + ring->page->data_offset;
	size_t at = ring->tail & (ring->data_bytes - 1), to_end = ring->data_bytes - at;
	const struct perf_event_header *record = (const void *)(data + at);
	if (record->size <= to_end)
		return record;
	// Records are aligned, so only the body can wrap around, and never the header.
	ring->unwrapped.size = 0;
	buffer_append(&ring->unwrapped, record, to_end);
	buffer_append(&ring->unwrapped, data, record->size - to_end);
	return (const void *)ring->unwrapped.data;
}

void perf_ring_consume(struct perf_ring *ring, size_t body_bytes)
{
	ring->tail += sizeof(struct perf_event_header) + body_bytes;
	assert(ring->tail <= ring->head);
	// Pairs with the kernel's read of the tail before it writes over a record.
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}
