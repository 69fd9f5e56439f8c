// Keeps the thread that collects from waiting behind the target's threads for a CPU.
#pragma once

#include "collect/os/procfs.h"

// Asks for short turns that come soon and, where that is allowed, for a larger share of the CPU.
// Returns whether it got the share. Threads that it then starts have the same; processes do not.
// Calls nest, and must all come from one thread.
bool priority_raise(void);
void priority_restore(void);
// Keeps only as much of that share as it needs among so many threads on each CPU. The weight of a
// cgroup or session is divided among its CPUs by load, so more would take from the target's.
void priority_fit(size_t rivals);
// Gives another thread of the collector the same.
void priority_follow(void);

// The CPUs that this thread may run on.
void own_cpus(struct cpus *cpus);
void keep_to_cpus(const int *cpus, size_t count);
