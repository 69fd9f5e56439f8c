#include "collect/filter/sifted_ring.h"

#include "base/macros.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// With the stamp of perf_attr_of(). Its time of 0 makes it due at once.
struct loss_record {
	struct perf_event_header header;
	uint64_t event_id, count;
	uint64_t stamp[3];
};

int sifted_ring_map(struct sifted_ring *ring, struct perf_ring *reader, size_t data_bytes)
{
	size_t page_bytes = (size_t)getpagesize();
	struct perf_event_mmap_page *page =
		mmap(NULL, page_bytes + data_bytes, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		return errno;
	page->data_offset = page_bytes;
	page->data_size = data_bytes;
	*reader = (struct perf_ring){reader->fd, page, data_bytes};
	*ring = (struct sifted_ring){page};
	return 0;
}

static size_t room_in(const struct perf_event_mmap_page *page)
{
	// Pairs with the release of perf_ring_free_up_to().
	uint64_t tail = __atomic_load_n(&page->data_tail, __ATOMIC_ACQUIRE);
	return page->data_size - (page->data_head - tail);
}

static void append(struct perf_event_mmap_page *page, const void *record, size_t bytes)
{
	uint8_t *data = (uint8_t *)page + page->data_offset;
	size_t at = page->data_head & (page->data_size - 1);
	size_t first = MIN(bytes, (size_t)page->data_size - at);
	memcpy(data + at, record, first);
	memcpy(data, (const uint8_t *)record + first, bytes - first);
	// Pairs with the acquire of perf_ring_head().
	__atomic_store_n(&page->data_head, page->data_head + bytes, __ATOMIC_RELEASE);
}

void sifted_ring_write_loss(struct sifted_ring *ring)
{
	struct loss_record loss = {{PERF_RECORD_LOST, 0, sizeof(loss)}, .count = 1};
	// Other records leave room for one, so without room the last record tells of a loss
	// already.
	if (room_in(ring->page) >= sizeof(loss))
		append(ring->page, &loss, sizeof(loss));
}

void sifted_ring_write(struct sifted_ring *ring, const void *record, size_t bytes)
{
	if (room_in(ring->page) >= bytes + sizeof(struct loss_record))
		append(ring->page, record, bytes);
	else
		sifted_ring_write_loss(ring);
}
