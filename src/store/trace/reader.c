#include "store/trace/reader.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "store/trace/codec.h"
#include "store/trace/format.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <zstd.h>

struct block_scan {
	int fd;
	uint64_t size;
	// Forged headers could otherwise make the search for a good block quadratic.
	uint64_t spare_checksum_bytes;
	struct buffer block, plain;
};

static void block_scan_deinit(struct block_scan *scan)
{
	buffer_deinit(&scan->block);
	buffer_deinit(&scan->plain);
}

// A file cut inside its header is an empty trace.
static struct error *read_header(int fd, struct trace_health *health)
{
	struct trace_header header = {TRACE_MAGIC, TRACE_VERSION, 0};
	if (!read_at(fd, &header, MIN(sizeof(header), health->read_bytes), 0))
		return error_from_errno(errno, "cannot read the trace");
	if (memcmp(header.magic, TRACE_MAGIC, sizeof(header.magic)) != 0)
		return error_with_hint(error_new("the trace does not begin as Kelvin's traces do"),
				       "copy the result again, or collect a new one");
	if (header.version > TRACE_RING_VERSION)
		return error_with_hint(error_new("the trace has format %u, and this Kelvin reads "
						 "up to %d",
						 header.version, TRACE_RING_VERSION),
				       "open it with a newer Kelvin");
	health->write_errnum = (int)header.write_errnum;
	return NULL;
}

// The size of the intact block at `offset`, with its payload; 0 if there is none.
static size_t load_block(struct block_scan *scan, uint64_t offset, struct bytes *payload)
{
	struct trace_block header;
	if (!read_at(scan->fd, &header, sizeof(header), offset))
		return 0;
	size_t size = sizeof(header) + header.stored_bytes;
	if (memcmp(header.marker, TRACE_BLOCK_MARKER, sizeof(header.marker)) != 0 ||
	    MAX(header.stored_bytes, header.plain_bytes) > TRACE_MOST_BLOCK_BYTES ||
	    size > scan->size - offset)
		return 0;
	uint8_t *block = buffer_reserve(&scan->block, size);
	if (!read_at(scan->fd, block, size, offset) ||
	    trace_block_checksum(block, header.stored_bytes) != header.checksum) {
		scan->spare_checksum_bytes -= MIN(size, scan->spare_checksum_bytes);
		return 0;
	}
	*payload = (struct bytes){block + sizeof(header), header.stored_bytes};
	if (header.encoding == TRACE_PLAIN)
		return size;
	// One that does not unpack is empty, and so counts as malformed.
	uint8_t *plain = buffer_reserve(&scan->plain, header.plain_bytes);
	size_t got = ZSTD_decompress(plain, header.plain_bytes, payload->data, payload->size);
	*payload = (struct bytes){plain, ZSTD_isError(got) ? 0 : got};
	return size;
}

static uint64_t next_marker(struct block_scan *scan, uint64_t from)
{
	const size_t marker_bytes = strlen(TRACE_BLOCK_MARKER);
	char window[4096];
	while (scan->spare_checksum_bytes && from + marker_bytes <= scan->size) {
		size_t size = MIN(sizeof(window), scan->size - from);
		if (!read_at(scan->fd, window, size, from))
			break;
		const char *found = memmem(window, size, TRACE_BLOCK_MARKER, marker_bytes);
		if (found)
			return from + (uint64_t)(found - window);
		// The windows overlap, so that no marker falls between two.
		from += size - (marker_bytes - 1);
	}
	return scan->size;
}

static struct error *read_up_to(int fd, uint64_t most_bytes,
				const struct trace_layout *const *layouts, trace_visitor *visit,
				void *context, struct trace_health *health)
{
	struct stat status;
	if (fstat(fd, &status))
		return error_from_errno(errno, "cannot read the trace");
	*health = (struct trace_health){.read_bytes = MIN((uint64_t)status.st_size, most_bytes)};
	TRY(read_header(fd, health));

	scoped(block_scan) struct block_scan scan = {
		fd, health->read_bytes, 8 * (health->read_bytes + TRACE_MOST_BLOCK_BYTES)};
	uint64_t intact_end = MIN(sizeof(struct trace_header), scan.size);
	for (uint64_t offset = intact_end, plain_bytes = 0; offset < scan.size;) {
		struct bytes payload;
		size_t size = load_block(&scan, offset, &payload);
		if (!size) {
			offset = next_marker(&scan, offset + 1);
			continue;
		}
		plain_bytes += payload.size;
		health->is_overpacked =
			plain_bytes >
			TRACE_FREE_EXPANSION_BYTES + TRACE_MOST_EXPANSION * (offset + size);
		if (health->is_overpacked)
			break;
		struct payload_health block;
		health->reached_bytes = offset + size;
		TRY(trace_decode(payload, layouts, visit, context, &block));
		health->unknown_records += block.unknown_records;
		health->damaged_bytes += offset - intact_end + (block.is_malformed ? size : 0);
		health->intact_blocks += !block.is_malformed;
		intact_end = offset += size;
	}
	health->cut_bytes = scan.size - intact_end;
	return NULL;
}

struct error *trace_read(int fd, const struct trace_layout *const *layouts, trace_visitor *visit,
			 void *context, struct trace_health *health)
{
	return read_up_to(fd, UINT64_MAX, layouts, visit, context, health);
}

struct error *trace_read_segments(int fd, struct segments *segments,
				  const struct trace_layout *const *layouts, trace_visitor *visit,
				  void *context, struct trace_health *health)
{
	if (!segments->count)
		return trace_read(fd, layouts, visit, context, health);
	struct stat status;
	TRY(read_up_to(fd, sizeof(struct trace_header), layouts, visit, context, health));
	health->read_bytes = fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
	vec_for_each(segment, segments) {
		struct trace_health own = {0};
		TRY(read_up_to(segment->fd, segment->bytes ?: UINT64_MAX, layouts, visit, context,
			       &own));
		segment->bytes = MAX(own.read_bytes, 1);
		health->damaged_bytes += health->cut_bytes + own.damaged_bytes;
		health->cut_bytes = own.cut_bytes;
		health->unknown_records += own.unknown_records;
		health->intact_blocks += own.intact_blocks;
		health->is_overpacked |= own.is_overpacked;
	}
	return NULL;
}

uint32_t trace_version(int fd)
{
	struct trace_header header;
	return read_at(fd, &header, sizeof(header), 0) ? header.version : 0;
}

bool trace_is_live(int fd)
{
	if (flock(fd, LOCK_SH | LOCK_NB))
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}
