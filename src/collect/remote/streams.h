// Carries the program's standard streams over the wire. Each has a window of its own, so one that
// nobody reads holds up its writer, as a pipe would, and neither the trace nor commands.
#pragma once

#include "collect/remote/wire.h"

enum { STANDARD_STREAMS = 3 };

struct relayed_stream {
	int fd; // -1 once it has ended. It may be a blocking one, shared with other processes
	bool is_source;
	uint64_t untaken_bytes; // of a source
	struct byte_queue pending;
	bool ends_after_pending;
};

struct streams {
	struct relayed_stream each[STANDARD_STREAMS];
};

#define STREAMS_INIT ((struct streams){{{-1}, {-1}, {-1}}})
void streams_deinit(struct streams *streams);

void streams_add_fds(const struct streams *streams, struct poll_set *set);
void streams_work(struct streams *streams, struct wire *wire);
// Returns false for a frame that is not about streams.
bool streams_take(struct streams *streams, struct wire *wire, const struct wire_frame *frame);

// Sends what the sources, which must be pipes, hold now, whatever their windows.
void streams_send_rest(struct streams *streams, struct wire *wire);
bool streams_have_pending(const struct streams *streams);
