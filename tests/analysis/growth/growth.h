// An analysis for tests/test_new_analysis.py, and the example in docs/architecture.md: how a
// program's resident memory grows and shrinks.
#pragma once

#include "store/trace/layout.h"

enum memory_area { AREA_ANONYMOUS, AREA_FILES, MEMORY_AREAS };

struct growth_record {
	uint64_t time_ns, gained_bytes, released_bytes;
	uint32_t thread, stack, area;
};

extern const struct trace_layout growth_layout;
extern const struct stream gained_stream, released_stream;
extern const struct label area_label;
