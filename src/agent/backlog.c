#include "agent/backlog.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "store/trace/format.h"

// A block may be larger than a frame.
enum { TRACE_FRAME_BYTES = 1 << 20 };

struct waiting_frame {
	struct waiting_frame *next;
	struct wire_frame frame;
	uint8_t payload[];
};

// Removes the frame that `*link` points to. The caller looks after `last`.
static void remove_frame(struct backlog *backlog, struct waiting_frame **link)
{
	scoped_free struct waiting_frame *removed = *link;
	*link = removed->next;
	backlog->bytes -= sizeof(*removed) + removed->frame.payload.size;
}

void backlog_deinit(struct backlog *backlog)
{
	while (backlog->first)
		remove_frame(backlog, &backlog->first);
	buffer_deinit(&backlog->unfinished.buffer);
	*backlog = (struct backlog){0};
}

void backlog_add(struct backlog *backlog, struct wire_frame frame)
{
	struct waiting_frame *added = xmalloc(sizeof(*added) + frame.payload.size);
	*added = (struct waiting_frame){NULL, frame};
	added->frame.payload.data = added->payload;
	if (frame.payload.size)
		memcpy(added->payload, frame.payload.data, frame.payload.size);
	*(backlog->first ? &backlog->last->next : &backlog->first) = added;
	backlog->last = added;
	backlog->bytes += sizeof(*added) + frame.payload.size;
}

// The size of the header or block that comes next; 0 until it is whole.
static size_t next_whole_part(const struct backlog *backlog)
{
	struct bytes unfinished = byte_queue_front(&backlog->unfinished);
	struct trace_block block;
	size_t size = backlog->has_header ? sizeof(block) : sizeof(struct trace_header);
	if (backlog->has_header && unfinished.size >= size) {
		memcpy(&block, unfinished.data, sizeof(block));
		size += block.stored_bytes;
	}
	return unfinished.size >= size ? size : 0;
}

void backlog_add_trace(struct backlog *backlog, struct bytes bytes)
{
	buffer_append(byte_queue_back(&backlog->unfinished), bytes.data, bytes.size);
	for (size_t size; (size = next_whole_part(backlog)); backlog->has_header = true) {
		struct bytes part = {byte_queue_front(&backlog->unfinished).data, size};
		backlog_add(backlog, (struct wire_frame){WIRE_TRACE, .payload = part});
		byte_queue_take(&backlog->unfinished, size);
	}
}

static void send_block(struct wire *wire, struct bytes block)
{
	for (size_t sent = 0; sent < block.size; sent += TRACE_FRAME_BYTES) {
		struct bytes part = {block.data + sent, MIN(block.size - sent, TRACE_FRAME_BYTES)};
		wire_send(wire, (struct wire_frame){WIRE_TRACE, .payload = part});
	}
}

void backlog_send(struct backlog *backlog, struct wire *wire, size_t full_bytes)
{
	while (backlog->first && byte_queue_front(&wire->outbox).size < full_bytes) {
		if (backlog->first->frame.type == WIRE_TRACE)
			send_block(wire, backlog->first->frame.payload);
		else
			wire_send(wire, backlog->first->frame);
		remove_frame(backlog, &backlog->first);
	}
}
