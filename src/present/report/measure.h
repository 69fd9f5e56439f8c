// What a report adds up: CPU time, or the counts of one event in its place.
#pragma once

#include "present/report/report.h"

// Sets `event` to NULL for CPU time. The options of an export have no type.
struct error *choose_measure(const struct report_options *options, const struct report_input *input,
			     const struct event **event);

// Has the input stand for one of its events, if that is what is to be added up.
struct error *measure_input(struct report_options *options, struct report_input *input,
			    struct profile *measured);

// Whether the columns that are asked for cannot be checked without the result.
bool columns_need_result(const struct report_options *options);

// An amount of what the profile's samples weigh.
static inline struct value measure_value(const struct profile *profile, uint64_t amount)
{
	return profile->measure ? count_value(amount) : ns_value((double)amount);
}
