// Finds the processes that ran a module without counting its calls. A sum that misses one of them
// is no count, so the module's functions are written as not counted in that process.
#pragma once

#include "analysis/calls/collect/planner.h"
#include "analysis/calls/collect/stand_ins.h"
#include "base/intern.h"

struct counting_gap {
	uint32_t process;
	pid_t pid;
	uint32_t path; // or ANY_LIBRARY
	int64_t noted_ns;
};

// Zero, with the first four set, is ready.
struct gaps {
	const struct planner *planner;
	const struct stand_ins *stand_ins;
	bool counts_libraries;
	bool is_polled; // the sampler may miss a process, and may see an exec late
	struct intern_pool paths;
	struct map covered; // by process and path
	VEC(struct counting_gap) list;
	size_t written_records;
};

void gaps_deinit(struct gaps *gaps);

// The process has asked about the module.
void gaps_cover(struct gaps *gaps, const struct live_process *process, const char *path);
void gaps_check_process(struct gaps *gaps, const struct live_process *process);
// Whether the sampler may not see a child that runs this open program.
bool gaps_may_miss(const struct gaps *gaps, int program_fd);
// The process starts such a child without the counter, and stands for it.
void gaps_note_child(struct gaps *gaps, uint32_t process, int program_fd);

// Writes the new gaps in a module that other processes count. Returns why its calls are not counted
// there, or NULL if there was none.
const char *gaps_write(struct gaps *gaps, struct trace_writer *trace,
		       struct planned_module *planned, bool is_last);
// For the sweep of a ring buffer: forgets the gaps before its window, and the processes that ended.
void gaps_forget(struct gaps *gaps, const struct tasks *tasks, int64_t stale_ns);
