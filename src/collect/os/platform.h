#pragma once

#include "store/trace/writer.h"

#include <sys/types.h>

// Writes what the summary says of the machine, the user and the time.
void platform_describe(struct trace_writer *trace);

// Raises the caller's soft limit to its hard one, and returns the limit then in force.
uint64_t raise_descriptor_limit(void);

// The name, or else the number. The caller frees it.
char *user_name(uid_t uid);
