// The agent's end of the wire. A thread of its own moves the trace, the program's streams and
// fetched files, so that a slow connection never holds up the session.
#pragma once

#include "agent/backlog.h"
#include "collect/remote/streams.h"

#include <pthread.h>

struct sent_file {
	uint64_t module, offset;
	int fd;
};

struct relay {
	// Readable when there may be a request, when the wire has closed, and as congestion.h asks.
	int requests_fd;
	int wake_fd, own_stderr_fd;
	pthread_t thread;

	pthread_mutex_t lock; // guards the rest
	struct wire wire;
	struct streams streams;
	int trace_fd;
	struct backlog backlog;
	size_t backlog_limit_bytes;
	int backlog_level; // 1 above half the limit, and 2 above the limit
	int64_t next_reminder_ns;
	VEC(struct wire_frame) requests; // for the session's thread, with copies of their payloads
	VEC(struct sent_file) files;
	int64_t patience_ns, next_chunk_ns;
	bool is_turn_of_files; // they share a slow link with the trace
	bool has_ended, is_closed;
};

// Takes the wire from the standard streams, and puts pipes for the program in their place. Gives
// the descriptor to write the trace to. The relay must not move.
struct error *relay_start(struct relay *relay, int *trace_fd);
// Once the program has its pipes: without the agent's copies, they end when it closes them.
void relay_leave_streams(struct relay *relay);
// Waits until the wire closes.
void relay_join(struct relay *relay);
void relay_deinit(struct relay *relay);

// The frame follows all that has been written to the trace. WIRE_ENDED follows the program's
// output too, which is not read afterwards.
void relay_send(struct relay *relay, struct wire_frame frame);
// Takes over fd, which may be -1.
void relay_send_file(struct relay *relay, uint64_t module, int fd);

// For a ring buffer: what has left its window by the time that it could be sent is dropped.
void relay_keep_last(struct relay *relay, int64_t window_ns);
// How much waits to be sent, and how much may.
size_t relay_backlog(struct relay *relay, size_t *limit_bytes);

// False if none is waiting. `*is_closed` then says whether none will ever come.
bool relay_next(struct relay *relay, struct wire_frame *request, bool *is_closed);
// Frees the payload of a request that relay_next gave.
void request_deinit(struct wire_frame *request);
