// Reports of spans, such as tasks, frames and OpenMP regions: how many there were, and how long
// they took. An analysis that makes spans lays its report out.
#pragma once

#include "present/report/report.h"

// Frames and regions share the last cells.
enum span_cell {
	SPANS_COUNT,
	SPANS_TIME,
	SPANS_MEAN,
	SPANS_MEDIAN,
	SPANS_P99,
	SPANS_LONGEST,
	SPANS_SLOW,
	SPANS_GOOD,
	SPANS_FAST,
	SPANS_RATE,
	SPANS_IMBALANCE = SPANS_SLOW,
	SPANS_GAIN,
};

// clang-format off
#define SPANS_CELL(header, cell) {header, FROM_CELL, cell, IN_BOTH}
#define SPANS_SUM(header, cell) {header, FROM_CELL, cell, IN_BOTH | ADDS_UP}
// Of the samples in the spans, by the metric's name; with "@", the lead's sum.
#define SPANS_METRIC(name, formats) {name, FROM_SELF, 0, formats}
// clang-format on

struct span_layout {
	enum span_type type;
	enum dimension_id key;
	const char *plural;
	const char *source;	      // a sentence: where they come from
	const char *heading;	      // in the summary
	const struct column *columns; // up to one without a header; major companions follow
};

bool has_spans(const struct profile *profile, enum span_type type);

// For the struct report_type of a layout, after its name and help.
#define REPORT_OF_SPANS(layout)                                                                    \
	40, prepare_spans, write_spans, .is_offered = offers_spans, .spans = (layout),             \
					.is_of_time = true
struct error *prepare_spans(struct report *report);
struct error *write_spans(struct report *report);
bool offers_spans(const struct report_type *type, const struct profile *profile);

// The summary's section with the first rows of that report.
struct error *add_top_spans(struct report *report, const struct span_layout *layout);
