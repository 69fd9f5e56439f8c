#include "collect/remote/wire.h"

#include "base/cleanup.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>

enum { MOST_PAYLOAD_BYTES = 16 << 20, READ_BYTES = 256 << 10 };

struct frame_header {
	uint16_t type, detail;
	uint32_t size;
	uint64_t number;
};

void wire_open(struct wire *wire, int in, int out)
{
	fcntl(in, F_SETFL, O_NONBLOCK);
	fcntl(out, F_SETFL, O_NONBLOCK);
	*wire = (struct wire){in, out, .listened_ns = monotonic_ns()};
}

void wire_deinit(struct wire *wire)
{
	close_fd(&wire->in);
	close_fd(&wire->out);
	buffer_deinit(&wire->inbox.buffer);
	buffer_deinit(&wire->outbox.buffer);
	*wire = WIRE_INIT;
	wire->is_closed = true;
}

void wire_send(struct wire *wire, struct wire_frame frame)
{
	if (wire->out < 0)
		return;
	struct frame_header header = {frame.type, frame.detail, (uint32_t)frame.payload.size,
				      frame.number};
	struct buffer *out = byte_queue_back(&wire->outbox);
	buffer_append(out, &header, sizeof(header));
	buffer_append(out, frame.payload.data, header.size);
	wire->spoke_ns = monotonic_ns();
}

bool wire_keep_alive(struct wire *wire, int64_t patience_ns)
{
	int64_t now_ns = monotonic_ns();
	if (now_ns - wire->spoke_ns >= WIRE_HEARTBEAT_NS && !byte_queue_front(&wire->outbox).size)
		wire_send(wire, (struct wire_frame){WIRE_ALIVE});
	// After a longer gap this end was suspended, and what the other said may be on its way.
	wire->silence_ns += MIN(now_ns - wire->listened_ns, 2 * WIRE_HEARTBEAT_NS);
	wire->listened_ns = now_ns;
	return !patience_ns || wire->silence_ns < patience_ns;
}

void wire_add_fds(const struct wire *wire, struct poll_set *set)
{
	if (!wire->is_closed)
		vec_push(set, (struct pollfd){wire->in, POLLIN});
	if (byte_queue_front(&wire->outbox).size)
		vec_push(set, (struct pollfd){wire->out, POLLOUT});
}

static void write_some(struct wire *wire)
{
	struct bytes pending = byte_queue_front(&wire->outbox);
	ssize_t written = pending.size ? write(wire->out, pending.data, pending.size) : 0;
	if (written >= 0) {
		byte_queue_take(&wire->outbox, (size_t)written);
	} else if (errno != EAGAIN && errno != EINTR) {
		// The other end's last words may still be waiting to be read.
		byte_queue_take(&wire->outbox, pending.size);
		close_fd(&wire->out);
	}
}

void wire_transfer(struct wire *wire)
{
	write_some(wire);
	if (wire->is_closed)
		return;
	struct buffer *inbox = byte_queue_back(&wire->inbox);
	ssize_t got = read(wire->in, buffer_reserve(inbox, READ_BYTES), READ_BYTES);
	if (got > 0) {
		inbox->size += (size_t)got;
		wire->listened_ns = monotonic_ns();
		wire->silence_ns = 0;
	} else if (!got || (errno != EAGAIN && errno != EINTR)) {
		wire->is_closed = true;
	}
}

bool wire_next(struct wire *wire, struct wire_frame *frame)
{
	struct frame_header header;
	struct bytes waiting = byte_queue_front(&wire->inbox);
	if (waiting.size < sizeof(header) || wire->is_garbled)
		return false;
	memcpy(&header, waiting.data, sizeof(header));
	wire->is_garbled = header.type > WIRE_ENDED || header.size > MOST_PAYLOAD_BYTES;
	if (wire->is_garbled || waiting.size - sizeof(header) < header.size)
		return false;
	*frame = (struct wire_frame){header.type, header.detail, header.number,
				     .payload = {waiting.data + sizeof(header), header.size}};
	byte_queue_take(&wire->inbox, sizeof(header) + header.size);
	return true;
}

struct bytes wire_text(const char *text)
{
	return (struct bytes){(const uint8_t *)text, strlen(text) + 1};
}

const char *wire_text_of(const struct wire_frame *frame)
{
	struct reader in = reader_of(frame->payload.data, frame->payload.size);
	return reader_string(&in);
}
