// Stores the agent's trace as it arrives: compressed, and with its modules pointing at the copies
// on this machine.
#pragma once

#include "collect/remote/fetch.h"
#include "store/trace/codec.h"
#include "store/trace/writer.h"

// A ring buffer defines its modules again and again.
struct met_module {
	uint64_t identity;
	char *copy; // or NULL
	int64_t met_ns;
};

struct arrival {
	struct trace_writer *trace; // NULL once closed
	struct wire *wire;
	const char *host;
	struct fetches fetches;
	struct trace_encoder modules; // of the block at hand
	VEC(struct met_module) met;
	struct map met_by_id;
	struct byte_queue unread;
	bool has_header, has_ended;
	uint64_t latest_ns; // on the target's clock
};

void arrival_deinit(struct arrival *arrival);
// For WIRE_TRACE. Bytes that are no trace mark the wire as garbled.
void arrival_take(struct arrival *arrival, struct bytes bytes);
// A trace that has not ended gets an end, which says that it is partial and why.
struct error *arrival_close(struct arrival *arrival, const char *why_partial);
