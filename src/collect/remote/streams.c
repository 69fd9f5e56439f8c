#include "collect/remote/streams.h"

#include "base/cleanup.h"
#include "base/macros.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>

enum {
	CHUNK_BYTES = 64 << 10,
	WINDOW_BYTES = 1 << 20,
	MOST_PENDING_BYTES = 64 << 20, // the window, and the contents of a very large pipe
};

static void end(struct relayed_stream *stream)
{
	close_fd(&stream->fd);
	buffer_deinit(&stream->pending.buffer);
	stream->pending = (struct byte_queue){0};
}

void streams_deinit(struct streams *streams)
{
	for (size_t i = 0; i < STANDARD_STREAMS; i++)
		end(&streams->each[i]);
}

// A background job that read its terminal would be stopped.
static bool is_anothers_terminal(int fd)
{
	pid_t foreground = tcgetpgrp(fd);
	return foreground >= 0 && foreground != getpgrp();
}

static struct pollfd wait_of(const struct relayed_stream *stream)
{
	if (!stream->is_source)
		return (struct pollfd){byte_queue_front(&stream->pending).size ? stream->fd : -1,
				       POLLOUT};
	bool may_read = stream->untaken_bytes < WINDOW_BYTES && !is_anothers_terminal(stream->fd);
	return (struct pollfd){may_read ? stream->fd : -1, POLLIN};
}

static bool is_ready(const struct relayed_stream *stream)
{
	struct pollfd wait = stream->fd < 0 ? (struct pollfd){-1} : wait_of(stream);
	return wait.fd >= 0 && poll(&wait, 1, 0) > 0;
}

void streams_add_fds(const struct streams *streams, struct poll_set *set)
{
	for (size_t i = 0; i < STANDARD_STREAMS; i++) {
		if (streams->each[i].fd >= 0)
			vec_push(set, wait_of(&streams->each[i]));
	}
}

static size_t send_chunk(struct relayed_stream *stream, uint16_t index, struct wire *wire)
{
	uint8_t chunk[CHUNK_BYTES];
	ssize_t got = read(stream->fd, chunk, sizeof(chunk));
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	size_t size = (size_t)MAX(got, 0);
	wire_send(wire, (struct wire_frame){WIRE_DATA, index, .payload = {chunk, size}});
	stream->untaken_bytes += size;
	if (!size)
		end(stream);
	return size;
}

static void write_pending(struct relayed_stream *stream, uint16_t index, struct wire *wire)
{
	uint64_t total = 0;
	while (total < CHUNK_BYTES && is_ready(stream)) {
		struct bytes pending = byte_queue_front(&stream->pending);
		// A pipe that is ready takes no more than this without blocking.
		ssize_t written = write(stream->fd, pending.data, MIN(pending.size, PIPE_BUF));
		if (written < 0 && errno != EAGAIN && errno != EINTR) {
			wire_send(wire, (struct wire_frame){WIRE_REFUSED, index});
			end(stream);
		}
		if (written <= 0)
			break;
		byte_queue_take(&stream->pending, (size_t)written);
		total += (uint64_t)written;
	}
	if (total)
		wire_send(wire, (struct wire_frame){WIRE_TAKEN, index, total});
	if (stream->ends_after_pending && !byte_queue_front(&stream->pending).size)
		end(stream);
}

void streams_work(struct streams *streams, struct wire *wire)
{
	for (unsigned i = 0; i < STANDARD_STREAMS; i++) {
		struct relayed_stream *stream = &streams->each[i];
		if (!stream->is_source)
			write_pending(stream, (uint16_t)i, wire);
		else if (is_ready(stream))
			send_chunk(stream, (uint16_t)i, wire);
	}
}

bool streams_take(struct streams *streams, struct wire *wire, const struct wire_frame *frame)
{
	if (frame->type != WIRE_DATA && frame->type != WIRE_TAKEN && frame->type != WIRE_REFUSED)
		return false;
	struct relayed_stream *stream = &streams->each[frame->detail % STANDARD_STREAMS];
	if (stream->fd < 0)
		return true;
	if (frame->type == WIRE_REFUSED)
		end(stream);
	else if (frame->type == WIRE_TAKEN)
		stream->untaken_bytes -= MIN(frame->number, stream->untaken_bytes);
	else if (stream->is_source || byte_queue_front(&stream->pending).size > MOST_PENDING_BYTES)
		wire->is_garbled = true;
	else if (!frame->payload.size)
		stream->ends_after_pending = true;
	else
		buffer_append(byte_queue_back(&stream->pending), frame->payload.data,
			      frame->payload.size);
	return true;
}

void streams_send_rest(struct streams *streams, struct wire *wire)
{
	for (unsigned i = 0; i < STANDARD_STREAMS; i++) {
		struct relayed_stream *stream = &streams->each[i];
		int left = 0;
		if (!stream->is_source || ioctl(stream->fd, FIONREAD, &left))
			continue;
		for (size_t sent = 1; left > 0 && sent; left -= (int)sent)
			sent = send_chunk(stream, (uint16_t)i, wire);
	}
}

bool streams_have_pending(const struct streams *streams)
{
	for (size_t i = 0; i < STANDARD_STREAMS; i++) {
		if (byte_queue_front(&streams->each[i].pending).size)
			return true;
	}
	return false;
}
