// The root folder of a process that has its own, as in a container.
#pragma once

#include "base/vec.h"

// One that the collector keeps whole, so that its files can be read after its processes have ended.
struct held_root {
	char *name;  // "/proc/PID/root", as in the trace
	char *reach; // a path that leads there as long as it is held
	int fd;
	int mounts_fd; // its mount namespace, whose mounts would otherwise come apart
};

struct held_roots {
	struct held_root *items;
	size_t count, capacity;
};

// Follows `path` as a process with that root would: an absolute link starts there again, and ".."
// stops there. Gives `root` and then a path without links, which the caller frees; or NULL.
char *path_in_root(const char *root, const char *path);
