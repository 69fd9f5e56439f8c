// What the reader of any report or export should know about its figures.
#pragma once

#include "base/clock.h"
#include "present/report/report.h"

enum { FEWEST_USEFUL_SAMPLES = 20 };
#define RECORD_MORE "record for longer, or give 'perf record' a higher -F"
#define warn(options, ...) tell((options)->listener, MESSAGE_WARNING, __VA_ARGS__)

static inline double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_SECOND;
}

// Warns of a partial result, lost samples, an empty answer, too short a run and missing symbols.
struct error *advise(const struct report_options *options, const struct report_input *input,
		     struct answer *answer);

// One line for all the modules in which much of the answer's time has no name or no line.
void advise_on_symbols(const struct report_options *options, const struct report_input *input,
		       const struct answer *answer);

// Its cures are then options of perf.
bool was_imported(const struct profile *profile);
bool profile_is_snapshot(const struct profile *profile);
uint64_t paused_ns(const struct profile *profile);
