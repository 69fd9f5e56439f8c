// Where a piece of logic puts its records: the trace, or a test's list.
#pragma once

#include "store/trace/record.h"

struct record_sink {
	void (*write)(void *context, const struct trace_record *record);
	void *context;
};

static inline void sink_write(struct record_sink sink, const struct trace_record *record)
{
	sink.write(sink.context, record);
}
