// What a performance snapshot suggests running next.
#pragma once

#include "analysis/events/present/formulas.h"
#include "present/report/report.h"

struct high_metrics {
	VEC(const struct event_metric *) list;
};

// Adds nothing to the summary of another analysis.
void add_next_analysis(struct report *report, const struct high_metrics *high);
