#include "collect/perf/perf_ring.h"

#include "base/cleanup.h"
#include "base/macros.h"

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
}

// Most of a copy of the stack is usually empty, and its last word says how much is not.
static const uint8_t *unwrap(const struct perf_ring *ring, const struct perf_record *record,
			     const uint8_t *data, size_t to_end, struct buffer *unwrapped)
{
	size_t size = record->body.size, needed = size;
	uint64_t last_word;
	unwrapped->size = 0;
	uint8_t *body = buffer_reserve(unwrapped, size);
	memcpy(&last_word, data + size - to_end - sizeof(last_word), sizeof(last_word));
	memcpy(body + size - sizeof(last_word), &last_word, sizeof(last_word));
	if (ring->most_field_bytes && record->type == PERF_RECORD_SAMPLE && last_word < size)
		needed = MIN(size, ring->most_field_bytes + last_word);
	memcpy(body, record->body.data, MIN(needed, to_end));
	if (needed > to_end)
		memcpy(body + to_end, data, needed - to_end);
	return body;
}

bool perf_ring_read(const struct perf_ring *ring, uint64_t *position, uint64_t head,
		    struct buffer *unwrapped, struct perf_record *record)
{
	if (*position == head)
		return false;
	const uint8_t *data = (const uint8_t *)ring->page + ring->page->data_offset;
	size_t mask = ring->data_bytes - 1;
	// Records are aligned, so only the body can wrap around, and never the header.
	struct perf_event_header header;
	uint64_t word = *(const volatile uint64_t *)(const void *)(data + (*position & mask));
	memcpy(&header, &word, sizeof(header));
	if (!header.size || header.size % sizeof(header) || header.size > head - *position ||
	    header.size > ring->data_bytes)
		return false;
	size_t at = (*position + sizeof(header)) & mask, to_end = ring->data_bytes - at;
	*record = (struct perf_record){
		header.type, header.misc, {data + at, header.size - sizeof(header)}};
	if (record->body.size > to_end)
		record->body.data = unwrap(ring, record, data, to_end, unwrapped);
	*position += header.size;
	// The next is far away, and another CPU has written it.
	__builtin_prefetch(data + (*position & mask));
	return true;
}
