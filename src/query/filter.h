// Which samples a query keeps. Filters on code test where a sample's time is shown, not its
// callers.
#pragma once

#include "base/macros.h"
#include "query/catalog.h"

struct filter {
	const struct dimension *dimension;
	char *value;
	bool excludes;
};

// Zero keeps every sample.
struct filters {
	VEC(struct filter) list;
	uint64_t begin_ns;
	uint64_t end_ns; // not included; 0 for no end
};

void filters_deinit(struct filters *filters);

// Takes KEY=VALUE or KEY!=VALUE.
struct error *filters_add(struct filters *filters, const struct catalog *catalog, const char *text);
// Takes BEGIN:END in seconds, either of which may be left out.
struct error *filters_set_time(struct filters *filters, const char *text);

static inline uint64_t filters_end_ns(const struct filters *filters)
{
	return filters->end_ns ?: UINT64_MAX;
}

static inline bool filters_limit_time(const struct filters *filters)
{
	return filters->begin_ns || filters->end_ns;
}

static inline bool filters_cover(const struct filters *filters, uint64_t time_ns)
{
	return time_ns >= filters->begin_ns && time_ns < filters_end_ns(filters);
}

static inline bool filters_are_set(const struct filters *filters)
{
	return filters->list.count || filters_limit_time(filters);
}

// Whether any of the sample lies within the time filter. The weight of one that lasts is cut to
// what does, and it is counted only where it begins.
static inline bool filters_clip(const struct filters *filters, const struct stream *stream,
				struct sample *sample)
{
	uint64_t time_ns = sample->time_ns, end_ns = filters_end_ns(filters);
	uint64_t threads = stream->timing == TIMING_SHARED ? sample->concurrency : 1;
	if (!stream_lasts(stream) || !threads)
		return filters_cover(filters, time_ns);
	uint64_t from_ns = MAX(time_ns, filters->begin_ns);
	uint64_t to_ns = MIN(time_ns + sample->weight / threads, end_ns);
	sample->weight = (to_ns - from_ns) * threads;
	if (from_ns > time_ns)
		sample->kind = SAMPLE_CONTINUED;
	return from_ns < to_ns;
}

bool filters_test_code(const struct filters *filters);

// Whether the filter's value names the point, be it to keep or to exclude it.
bool filter_names(const struct filter *filter, struct view *view, const struct point *point);
// Whether the point passes the filters whose keys these sample columns decide, or with ON_CODE
// those that the stack decides. The time filter is not among them.
enum { ON_CODE = 0 };
bool filters_pass(const struct filters *filters, unsigned columns, struct view *view,
		  const struct point *point);
