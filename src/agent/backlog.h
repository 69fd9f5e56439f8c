// What the link has not yet taken: whole blocks of the trace, and the frames that must follow them.
#pragma once

#include "collect/remote/wire.h"

// Zero is empty.
struct backlog {
	uint64_t window_ns; // of a ring buffer, whose older blocks need not be sent; or 0
	struct waiting_frame *first, *last;
	size_t bytes;
	struct byte_queue unfinished; // the start of the next block
	bool has_header;
};

void backlog_deinit(struct backlog *backlog);

// The next bytes that the trace's writer has written.
void backlog_add_trace(struct backlog *backlog, struct bytes bytes);
// It copies the payload.
void backlog_add(struct backlog *backlog, struct wire_frame frame);
// Sends frames until the wire's outbox has that many bytes.
void backlog_send(struct backlog *backlog, struct wire *wire, size_t full_bytes);
