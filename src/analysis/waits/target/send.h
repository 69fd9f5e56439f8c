// Tells the collector of calls that waited, once they have returned. The stack is the same then,
// and a call that did not wait costs no copy of it. Nothing here changes errno.
#pragma once

#include "base/sync_type.h"
#include "target/runtime/records.h"

// What lies wholly in a pause is not sent.
static inline bool has_collected_since(int64_t time_ns)
{
	const struct board *board = runtime_board();
	return board && !board_is_paused_since(board, time_ns);
}

// `subject` is the object's address, a descriptor for SYNC_FILE, or 0.
void send_call(enum sync_type type, long subject, int64_t begin_ns);
void send_release(enum sync_type type, long address, int64_t time_ns);
