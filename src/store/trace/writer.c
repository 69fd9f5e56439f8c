#include "store/trace/writer.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/vec.h"
#include "store/trace/carry.h"
#include "store/trace/codec.h"
#include "store/trace/compress.h"
#include "store/trace/format.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/file.h>

// Damage costs whole blocks, so they are only as large as compression needs.
enum { FULL_BLOCK_BYTES = 256 << 10 };

struct queued_block {
	struct buffer payload;
	uint64_t segment_ns; // if it begins one
	bool follows_gap;
};

struct trace_writer {
	int fd;
	struct trace_ring ring;	  // zero unless it is one
	struct segments segments; // the thread's
	struct carry carry;
	uint64_t next_segment_ns;
	bool expects_gap;
	size_t restated_records;
	bool has_wrapped[TRACE_KINDS];
	struct trace_encoder encoder;
	pthread_t thread;
	atomic_uint_fast64_t stored_bytes;
	atomic_int failure;

	pthread_mutex_t lock; // guards the rest
	pthread_cond_t changed;
	VEC(struct queued_block) queue; // a payload stays first in it until it has been stored
	bool closing;
};

static void build_block(const struct buffer *payload, struct buffer *block)
{
	struct trace_block header = {TRACE_BLOCK_MARKER, .plain_bytes = (uint32_t)payload->size,
				     .encoding = TRACE_ZSTD};
	block->size = 0;
	uint8_t *start = buffer_reserve(block, sizeof(header) + payload->size);
	size_t stored = trace_compress((struct bytes){payload->data, payload->size},
				       start + sizeof(header));
	if (!stored) {
		header.encoding = TRACE_PLAIN;
		stored = payload->size;
		memcpy(start + sizeof(header), payload->data, stored);
	}
	header.stored_bytes = (uint32_t)stored;
	memcpy(start, &header, sizeof(header));
	header.checksum = trace_block_checksum(start, stored);
	memcpy(start, &header, sizeof(header));
	block->size = sizeof(header) + stored;
}

static int append_block(struct trace_writer *writer, const struct buffer *block,
			uint64_t segment_ns)
{
	const struct trace_ring *ring = &writer->ring;
	if (!ring->window_ns || ring->folder_fd < 0)
		return write_all(writer->fd, block->data, block->size);
	// The trace's time tells which result is the newest.
	futimens(writer->fd, NULL);
	int errnum = segment_ns || !writer->segments.count
			     ? segments_begin(&writer->segments, ring, writer->fd, segment_ns)
			     : 0;
	return errnum ?: segments_append(&writer->segments, ring, block->data, block->size);
}

static void store_block(struct trace_writer *writer, const struct buffer *block,
			uint64_t segment_ns)
{
	if (writer->failure)
		return;
	int errnum = append_block(writer, block, segment_ns);
	if (!errnum) {
		writer->stored_bytes += block->size;
		return;
	}
	// Should this fail too, the result still says that it was never closed.
	(void)!pwrite(writer->fd, &errnum, sizeof(errnum),
		      offsetof(struct trace_header, write_errnum));
	writer->failure = errnum;
}

static void *store_queue(void *argument)
{
	struct trace_writer *writer = argument;
	scoped(buffer) struct buffer block = {0};
	pthread_mutex_lock(&writer->lock);
	while (writer->queue.count || !writer->closing) {
		if (!writer->queue.count) {
			pthread_cond_wait(&writer->changed, &writer->lock);
			continue;
		}
		struct queued_block next = writer->queue.items[0];
		pthread_mutex_unlock(&writer->lock);
		build_block(&next.payload, &block);
		if (next.follows_gap && next.segment_ns)
			segments_drop_all(&writer->segments, &writer->ring);
		store_block(writer, &block, next.segment_ns);
		buffer_deinit(&next.payload);
		pthread_mutex_lock(&writer->lock);
		vec_drop_front(&writer->queue, 1);
		pthread_cond_broadcast(&writer->changed);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

struct error *trace_writer_open(int fd, struct trace_writer **out)
{
	scoped_fd int owned = fd;
	// On a file system without locks, a running collection merely reads as one that was killed.
	flock(fd, LOCK_EX);
	struct trace_header header = {TRACE_MAGIC, TRACE_VERSION, 0};
	int errnum = write_all(fd, &header, sizeof(header));
	if (errnum)
		return error_from_errno(errnum, "cannot write the trace");

	scoped_free struct trace_writer *writer = xcalloc(1, sizeof(*writer));
	writer->fd = fd;
	writer->stored_bytes = sizeof(header);
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->changed, NULL);
	errnum = pthread_create(&writer->thread, NULL, store_queue, writer);
	if (errnum)
		return error_with_hint(
			error_from_errno(errnum, "cannot start a thread"),
			// glibc tries clone3 first, and goes on only after ENOSYS.
			errnum == EPERM ? "a seccomp filter refuses clone3, as Docker's did before "
					  "20.10.10: update that, or start the container with "
					  "'--security-opt seccomp=unconfined'"
					: "raise 'ulimit -u'");
	take_fd(&owned);
	*out = take_pointer(&writer);
	return NULL;
}

struct error *trace_writer_close(struct trace_writer *writer)
{
	trace_writer_flush(writer);
	pthread_mutex_lock(&writer->lock);
	writer->closing = true;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);

	int errnum = writer->failure;
	segments_join(&writer->segments, &writer->ring, writer->fd);
	segments_deinit(&writer->segments);
	carry_deinit(&writer->carry);
	// A child that was forked but has not executed its program would otherwise keep the lock.
	flock(writer->fd, LOCK_UN);
	if (close(writer->fd) && !errnum)
		errnum = errno;
	trace_encoder_deinit(&writer->encoder);
	vec_deinit(&writer->queue);
	free(writer);
	return errnum ? error_from_errno(errnum, "cannot write the trace") : NULL;
}

static void encode_record(struct trace_writer *writer, const struct trace_record *record)
{
	trace_encode(&writer->encoder, record);
	if (writer->encoder.bytes >= FULL_BLOCK_BYTES)
		trace_writer_flush(writer);
}

void trace_write(struct trace_writer *writer, const struct trace_record *record)
{
	if (writer->ring.window_ns && record->kind != TRACE_SAMPLE)
		carry_note(&writer->carry, record);
	encode_record(writer, record);
}

void trace_write_own(struct trace_writer *writer, const struct trace_layout *layout,
		     const void *fields)
{
	trace_encode_own(&writer->encoder, layout, fields);
	if (writer->encoder.bytes >= FULL_BLOCK_BYTES)
		trace_writer_flush(writer);
}

void trace_write_payload(struct trace_writer *writer, struct buffer payload)
{
	assert(!writer->encoder.bytes);
	pthread_mutex_lock(&writer->lock);
	vec_push(&writer->queue,
		 (struct queued_block){payload, writer->next_segment_ns, writer->expects_gap});
	writer->expects_gap = false;
	writer->next_segment_ns = 0;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
}

void trace_write_info(struct trace_writer *writer, const char *key, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	scoped_free char *value = xvasprintf(format, args);
	va_end(args);
	trace_write(writer, &(struct trace_record){TRACE_INFO, .info = {key, value}});
}

void trace_writer_flush(struct trace_writer *writer)
{
	if (!writer->encoder.bytes)
		return;
	struct buffer payload = {0};
	trace_encoder_finish(&writer->encoder, &payload);
	trace_write_payload(writer, payload);
}

void trace_writer_sync(struct trace_writer *writer)
{
	trace_writer_flush(writer);
	pthread_mutex_lock(&writer->lock);
	while (writer->queue.count)
		pthread_cond_wait(&writer->changed, &writer->lock);
	pthread_mutex_unlock(&writer->lock);
}

uint64_t trace_writer_stored_bytes(struct trace_writer *writer)
{
	return writer->stored_bytes;
}

int trace_writer_failure(struct trace_writer *writer)
{
	return writer->failure;
}

uint32_t trace_next_id(struct trace_writer *writer, enum trace_kind kind, uint32_t *last)
{
	do {
		if (++*last != MAP_NONE)
			continue;
		*last = kind == TRACE_STACK ? RESERVED_STACKS : 1;
		writer->has_wrapped[kind] = true;
	} while (writer->has_wrapped[kind] && trace_has_kept(writer, kind, *last));
	return *last;
}

void trace_writer_copy(struct trace_writer *writer, int fd, uint64_t offset, uint64_t end)
{
	if (!writer->failure)
		writer->failure = copy_range(fd, offset, end, writer->fd);
}

// The header of an agent's trace has gone down its pipe, and is of no use at the other end.
void trace_writer_set_version(struct trace_writer *writer, uint32_t version)
{
	(void)!pwrite(writer->fd, &version, sizeof(version),
		      offsetof(struct trace_header, version));
}

void trace_writer_keep_last(struct trace_writer *writer, struct trace_ring ring)
{
	writer->ring = ring;
	trace_writer_set_version(writer, TRACE_RING_VERSION);
}

bool trace_is_ring(const struct trace_writer *writer)
{
	return writer->ring.window_ns;
}

void trace_keep(struct trace_writer *writer, enum trace_kind kind, uint32_t id)
{
	carry_keep(&writer->carry, kind, id);
}

void trace_sweep(struct trace_writer *writer, uint64_t until_ns)
{
	carry_sweep(&writer->carry, until_ns);
}

bool trace_has_kept(const struct trace_writer *writer, enum trace_kind kind, uint32_t id)
{
	return carry_has_kept(&writer->carry, kind, id);
}

bool trace_needs_sweep(const struct trace_writer *writer)
{
	return carry_is_crowded(&writer->carry);
}

void trace_expect_segment(struct trace_writer *writer, uint64_t time_ns)
{
	trace_writer_flush(writer);
	writer->next_segment_ns = time_ns;
}

void trace_expect_gap(struct trace_writer *writer)
{
	writer->expects_gap = true;
}

static void restate(void *context, const struct trace_record *record)
{
	struct trace_writer *writer = context;
	writer->restated_records++;
	encode_record(writer, record);
}

size_t trace_begin_segment(struct trace_writer *writer, uint64_t time_ns)
{
	trace_expect_segment(writer, time_ns);
	encode_record(writer,
		      &(struct trace_record){TRACE_STATE, .state = {time_ns, TRACE_SEGMENT}});
	writer->restated_records = 0;
	carry_restate(&writer->carry, restate, writer);
	trace_write(writer, &(struct trace_record){TRACE_STATE, .state = {time_ns, TRACE_ALIVE}});
	return writer->restated_records;
}
