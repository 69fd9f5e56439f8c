// Turns what `perf record` wrote into a trace.
#pragma once

#include "base/listener.h"
#include "base/option_value.h"

struct import_plan {
	int fd;	       // a file, a folder or a pipe
	int folder_fd; // where a temporary file may be made
	struct words search_dirs;
	const struct listener *listener;
};

// It takes over `trace_fd`, an empty file. A recording that is cut or damaged after its first
// sample is no error: the trace then says why it is partial.
struct error *import_perf_data(const struct import_plan *plan, int trace_fd);
