// The flight recorder: decides when a ring buffer begins a segment, and when it is swept.
#pragma once

#include "store/trace/segments.h"

struct collection;

// Zero is a collection without a ring buffer.
struct flight {
	struct trace_ring ring;
	const uint64_t *stored_bytes; // where another Kelvin stores the trace; otherwise NULL
	uint64_t stored_before_segment;
	int64_t next_segment_ns, next_forgetting_ns;
	VEC(int64_t) begins_ns; // of the segments that the window may reach, but for the oldest
};

void flight_deinit(struct flight *flight);

// Before the trace has any record.
void flight_start(struct collection *collection);
// With each flush.
void flight_work(struct collection *collection, int64_t now_ns);
