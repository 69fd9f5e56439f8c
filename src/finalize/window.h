// Reads the trace of a ring buffer as if the collection had begun where its window does: what came
// before is dropped, what lasts across that moment is cut, and running totals start from 0.
#pragma once

#include "store/trace/reader.h"

// As trace_read() for a trace of any kind, with the segments that its folder may hold.
struct error *window_read(int folder_fd, int trace_fd, const struct trace_layout *const *layouts,
			  trace_visitor *visit, void *context, struct trace_health *health);
