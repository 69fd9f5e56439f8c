// Says in the trace what was not visible of the waits, and the cure.
#pragma once

#include "store/trace/writer.h"

struct wait_limits {
	bool is_polled; // there are no switch records
	bool lacks_switch_stacks;
	bool lacks_peeks, lacks_run_queue, lacks_room_for_objects;
	uint64_t dropped_calls;
	bool has_region_with_tasks;
	char *written; // the latest text, or NULL
};

// Does nothing if they have not changed.
void wait_limits_write(struct wait_limits *limits, struct trace_writer *trace);
