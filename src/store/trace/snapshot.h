// Copies the trace of a running collection, as that of one which has ended.
#pragma once

#include "store/trace/reader.h"

struct trace_snapshot {
	int fd; // of the running trace
	struct segments *segments;
	// The copy ends at the TRACE_ALIVE with this text, or else with all that has been stored.
	const char *token;
	const char *origin; // for INFO_SNAPSHOT_OF
};

// Takes over copy_fd, an empty file.
struct error *trace_snapshot_write(const struct trace_snapshot *snapshot, int copy_fd);
