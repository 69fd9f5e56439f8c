// The CPUs to which a cpuset confines processes, whatever affinity they ask for.
#pragma once

#include "collect/os/procfs.h"

// Those of the processes' cpusets, if that is at most half of all; otherwise all that are online.
// A large cpuset is apt to be resized, and saves little.
void cpuset_cpus(const struct pids *pids, struct cpus *cpus);
// Whether the process may now run on a CPU that is not among them.
bool cpuset_is_left(const struct cpus *cpus, pid_t pid);
