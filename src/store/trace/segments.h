// While a ring buffer is collected, its blocks lie in numbered files beside the trace, so that the
// oldest can be dropped. At the end they are joined in the trace itself.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

struct trace_ring {
	int64_t window_ns;
	uint64_t most_bytes; // 0 for no limit
	int folder_fd;	     // the trace's; or -1 if another Kelvin stores the blocks
};

struct segment {
	uint64_t number;
	int fd;
	uint64_t begin_ns; // known only to the writer
	uint64_t bytes;
};

// A vector, for the macros of base/vec.h. The oldest comes first.
struct segments {
	struct segment *items;
	size_t count, capacity;
	uint64_t next_number; // the writer's
};

void segments_deinit(struct segments *segments);

// For the writer. These return 0 or an errno value.

// Begins another, and drops those that the window has left behind.
int segments_begin(struct segments *segments, const struct trace_ring *ring, int trace_fd,
		   uint64_t time_ns);
int segments_append(struct segments *segments, const struct trace_ring *ring, const void *block,
		    size_t size);
void segments_drop_all(struct segments *segments, const struct trace_ring *ring);
// Where the disk has no room for that, they stay as they are.
void segments_join(struct segments *segments, const struct trace_ring *ring, int trace_fd);

// For readers. Opens those that the folder has gained since the last call. Afterwards there are
// none if the trace itself has their blocks.
struct error *segments_open(struct segments *segments, int folder_fd, int trace_fd);
