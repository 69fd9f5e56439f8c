// Reads the counters of one module in one process, and writes what has changed to the trace.
#pragma once

#include "analysis/calls/collect/plan.h"
#include "store/trace/writer.h"

// A module that is unloaded and loaded again gets new ones.
struct counters {
	int fd;
	uint64_t *seen;
};

struct call_tally {
	struct trace_writer *trace;
	const struct plan *plan;
	uint32_t process, module;
	bool has_ended; // the process; a child that it cloned may still use its counters
	bool was_read_at_end, is_spoiled;
	uint64_t *totals; // by counter
	VEC(struct counters) live;
};

// Also writes which functions are not counted.
void call_tally_init(struct call_tally *tally, struct trace_writer *trace, const struct plan *plan,
		     uint32_t process, uint32_t module);
void call_tally_deinit(struct call_tally *tally);

// It takes over fd, which came from a target.
void call_tally_add(struct call_tally *tally, int fd);
// Lets go of the counters that no process maps any more. False if any hold what counting cannot
// have made, or are no longer a memory file of their size.
bool call_tally_read(struct call_tally *tally);
// Writes that none of the functions are counted, for good: some calls were missed.
void call_tally_spoil(struct call_tally *tally, const char *why);
