// The metrics that a result's events allow, and their values for the program or for a row.
#pragma once

#include "analysis/events/present/event_sums.h"
#include "analysis/events/present/expression.h"
#include "analysis/events/present/formulas.h"

struct gauge {
	const struct event_metric *metric;
	struct expression value, base;
};

// Zero is empty.
struct gauges {
	const struct profile *profile;
	bool is_of_samples;
	VEC(struct gauge) list; // in the order of event_metrics
};

// With `is_of_samples`, for rows and filtered totals, events that were only counted are of no use.
void gauges_init(struct gauges *gauges, const struct profile *profile, bool is_of_samples);
void gauges_deinit(struct gauges *gauges);

struct gauge_reading {
	struct value value; // unknown if what it is a rate of did not happen
	bool is_rough;	    // for want of samples
	bool is_high;	    // never both
	double weight;	    // the value times its base
};

// From a sum for each event of the profile.
struct gauge_reading gauge_read(const struct gauges *gauges, const struct gauge *gauge,
				const struct event_sum *sums, uint64_t cpu_time_ns);
