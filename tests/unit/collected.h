// A sink that keeps records in a list.
#pragma once

#include "base/vec.h"
#include "collect/record/sink.h"

struct collected {
	struct trace_record *items;
	size_t count, capacity;
};

static inline void collect_record(void *list, const struct trace_record *record)
{
	vec_push((struct collected *)list, *record);
}

static inline struct record_sink sink_into(struct collected *list)
{
	return (struct record_sink){collect_record, list};
}
