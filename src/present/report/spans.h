// What the summary shares with the reports of tasks, frames and regions.
#pragma once

#include "present/report/report.h"

// The options', or else the result's, or else the usual ones.
struct frame_thresholds thresholds_of(const struct report *report);

// Groups the query by the spans' names, and adds the columns of their report.
void spans_lay_out(enum span_type type, struct query *query, struct table *table);
// The rows of that report, longest first, and the sums that they stand for by their ids.
void spans_find_rows(const struct report *report, enum span_type type, const struct query *query,
		     struct answer *answer, struct span_sums *sums, struct rows *rows);
