// Lets timers that run on every CPU sample only the targets, which then need no events of their
// own. BPF programs decide inside the kernel, so nothing of another process comes out of it.
//
// No BPF program can stop a record of a mapping, a name, a fork or an exit from being written. So
// the kernel writes those of the whole machine to hidden rings, which Kelvin maps without any
// access, and a BPF program sifts the targets' records out of them.
#pragma once

#include "base/error.h"
#include "collect/perf/perf_ring.h"

#include <sys/types.h>

struct target_filter;

// Fails where privileges, the kernel or the build do not allow it; at once for an ordinary user.
struct error *target_filter_open(bool follows_children, struct target_filter **filter);
// Takes NULL too.
void target_filter_close(struct target_filter *filter);

// These four return 0 or an errno value.

// In place of perf_ring_map(), for every CPU, before any target is added. The ring gets the MMAP2,
// COMM, FORK and EXIT records of the targets, with the stamp of perf_attr_of(), and LOST records,
// each of which counts 1 for however many. It locks as much memory as a ring of the kernel's, its
// descriptor is polled in the same way, and perf_ring_deinit() ends it, also after a failure.
int target_filter_map_ring(struct target_filter *filter, int cpu, size_t data_bytes,
			   struct perf_ring *ring);
// From now on, the event takes samples only of targets. Call it before enabling the event.
int target_filter_guard(const struct target_filter *filter, int timer_fd);
// Makes a target of the process, with all its threads and perhaps its future children. It stays one
// to its last instruction, also if it gains privileges. Its present children are not added.
int target_filter_add(struct target_filter *filter, pid_t pid);
// For a child of the caller that has yet to exec. It is sampled only from then on.
int target_filter_add_at_exec(struct target_filter *filter, pid_t pid);

// Brings all the rings up to date, which nothing else does. Call it in each round of draining, once
// the time is noted and before the rings are refreshed.
void target_filter_sift(struct target_filter *filter);

// How many forks of targets may have gone unseen, beside what the rings count as lost.
uint64_t target_filter_missed(const struct target_filter *filter);
