// Reads whatever is intact in a trace, which may be cut, damaged or still growing.
#pragma once

#include "base/error.h"
#include "store/trace/record.h"
#include "store/trace/segments.h"

struct trace_health {
	uint64_t read_bytes;	// the size of the file when it was read
	uint64_t damaged_bytes; // given up on before the last intact block
	uint64_t reached_bytes; // the end of the last block whose records were visited
	uint64_t cut_bytes;	// after the last intact block
	// From a newer Kelvin: skipped for their kind or an enum's value, or read without a column.
	uint64_t unknown_records;
	uint32_t intact_blocks;
	bool is_overpacked; // the reading ended at TRACE_MOST_EXPANSION
	int write_errnum;   // why the writer had to stop early, as ENOSPC; or 0
};

// The record, and the bytes it points to, last until this returns. An error ends the reading.
typedef struct error *trace_visitor(void *context, const struct trace_record *record);

// `layouts` is NULL, or lists up to a NULL the kinds that are known beside those of record.h.
struct error *trace_read(int fd, const struct trace_layout *const *layouts, trace_visitor *visit,
			 void *context, struct trace_health *health);

// The same for a trace and its segments, if it has any. Each of those is read only as far as it
// was the first time.
struct error *trace_read_segments(int fd, struct segments *segments,
				  const struct trace_layout *const *layouts, trace_visitor *visit,
				  void *context, struct trace_health *health);
// 0 if it has no header.
uint32_t trace_version(int fd);

// Whether a collector, on any host that shares the file, is still writing it.
bool trace_is_live(int fd);
