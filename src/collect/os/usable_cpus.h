// How many CPUs the targets may use, by the affinity and cgroup quota of the threads that do the
// work. Those of a wrapper such as taskset, which runs only for a moment, do not count.
#pragma once

#include "base/vec.h"
#include "store/trace/writer.h"

#include <sys/types.h>

// Zero is ready.
struct usable_cpus {
	VEC(uint64_t) votes; // by CPU: the looks at threads that were allowed on it
	uint64_t samples;
	int64_t looked_ns;
	uint32_t quota; // in whole CPUs; 0 for none
	int64_t quota_read_ns, quota_wait_ns;
	uint32_t written;
};

void usable_cpus_deinit(struct usable_cpus *cpus);

// Call it for each sample.
void usable_cpus_see(struct usable_cpus *cpus, pid_t tid, int64_t time_ns);
// Writes the count if it has changed.
void usable_cpus_write(struct usable_cpus *cpus, struct trace_writer *trace);
