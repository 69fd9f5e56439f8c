// Reads the counters of one module in one process, and writes what has changed to the trace.
#pragma once

#include "analysis/calls/collect/plan.h"
#include "store/trace/writer.h"

// A module that is unloaded and loaded again gets new ones.
struct counters {
	int fd;
	uint64_t *seen;
};

struct tally {
	struct trace_writer *trace;
	const struct plan *plan;
	uint32_t process, module;
	bool has_ended; // the process; a child that it cloned may still use its counters
	bool was_read_at_end, is_spoiled;
	uint64_t *totals; // by counter
	VEC(struct counters) live;
};

// Also writes which functions are not counted.
void tally_init(struct tally *tally, struct trace_writer *trace, const struct plan *plan,
		uint32_t process, uint32_t module);
void tally_deinit(struct tally *tally);

// It takes over fd, which came from a target.
void tally_add(struct tally *tally, int fd);
// Lets go of the counters that no process maps any more. False if any hold what counting cannot
// have made, or are no longer a memory file of their size.
bool tally_read(struct tally *tally);
// Writes that none of the functions are counted, for good: some calls were missed.
void tally_spoil(struct tally *tally, const char *why);
