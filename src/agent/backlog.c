#include "agent/backlog.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "store/trace/codec.h"
#include "store/trace/format.h"

// A block may be larger than a frame.
enum { TRACE_FRAME_BYTES = 1 << 20 };

struct waiting_frame {
	struct waiting_frame *next;
	struct wire_frame frame;
	bool is_block;
	uint64_t segment_ns; // if it begins one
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

static struct error *see_first_record(void *segment_ns, const struct trace_record *record)
{
	if (record->kind == TRACE_STATE && record->state.change == TRACE_SEGMENT)
		*(uint64_t *)segment_ns = record->state.time_ns;
	return error_new("read far enough");
}

// Drops the blocks before the last segment that began ahead of the window, since that restates all
// that later ones need. An answer keeps those before it, which a snapshot is waiting for.
static void drop_stale_blocks(struct backlog *backlog, uint64_t now_ns)
{
	struct waiting_frame **link = &backlog->first, *kept = NULL;
	for (struct waiting_frame *each = backlog->first; each; each = each->next) {
		if (each->frame.type == WIRE_ANSWER) {
			link = &each->next;
			kept = NULL;
		} else if (each->segment_ns && each->segment_ns + backlog->window_ns <= now_ns) {
			kept = each;
		}
	}
	while (kept && *link != kept) {
		if ((*link)->is_block) {
			remove_frame(backlog, link);
			kept->frame.detail = WIRE_FOLLOWS_GAP;
		} else {
			link = &(*link)->next;
		}
	}
}

static void study_block(struct backlog *backlog, struct waiting_frame *block)
{
	block->is_block = true;
	if (!backlog->window_ns)
		return;
	struct bytes payload = {block->payload + sizeof(struct trace_block),
				block->frame.payload.size - sizeof(struct trace_block)};
	error_free(trace_decode(payload, NULL, see_first_record, &block->segment_ns,
				&(struct payload_health){0}));
	if (block->segment_ns)
		drop_stale_blocks(backlog, block->segment_ns);
}

void backlog_add_trace(struct backlog *backlog, struct bytes bytes)
{
	buffer_append(byte_queue_back(&backlog->unfinished), bytes.data, bytes.size);
	for (size_t size; (size = next_whole_part(backlog)); backlog->has_header = true) {
		struct bytes part = {byte_queue_front(&backlog->unfinished).data, size};
		backlog_add(backlog, (struct wire_frame){WIRE_TRACE, .payload = part});
		byte_queue_take(&backlog->unfinished, size);
		if (backlog->has_header)
			study_block(backlog, backlog->last);
	}
}

static void send_block(struct wire *wire, const struct wire_frame *whole)
{
	struct bytes block = whole->payload;
	for (size_t sent = 0; sent < block.size; sent += TRACE_FRAME_BYTES) {
		struct bytes part = {block.data + sent, MIN(block.size - sent, TRACE_FRAME_BYTES)};
		wire_send(wire, (struct wire_frame){WIRE_TRACE, sent ? 0 : whole->detail,
						    .payload = part});
	}
}

void backlog_send(struct backlog *backlog, struct wire *wire, size_t full_bytes)
{
	while (backlog->first && byte_queue_front(&wire->outbox).size < full_bytes) {
		if (backlog->first->frame.type == WIRE_TRACE)
			send_block(wire, &backlog->first->frame);
		else
			wire_send(wire, backlog->first->frame);
		remove_frame(backlog, &backlog->first);
	}
}
