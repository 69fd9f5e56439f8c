// What a user asks of a report or an export. The command line and the viewer's routes each fill
// one. Keys, filters, columns and the event stay the user's text until it is resolved, since what
// they name is the result's.
#pragma once

#include "base/option_value.h"
#include "present/report/report.h"

// For files and pipes: wide, and yet a 500-character name does not push the figures out of sight.
enum { WIDTH_WITHOUT_TERMINAL = 160 };

// Zero is empty. The texts must outlast it.
struct report_request {
	// Resolving sets the catalogs, grouping, filters, function, columns and sort keys; the
	// caller, the rest.
	struct report_options options;
	struct words keys, filters, columns;
	struct words ascending, descending; // columns to sort by
	bool sorts_descending_first;
	const char *time_filter, *source_object; // or NULL

	// What the resolved options and inputs point to.
	VEC(struct sort_key) sort_keys;
	char *function;
	struct catalog own_catalogs[MOST_COMPARED]; // where an input brings none for the lead
	struct profile blank;			    // in place of the results
};

void report_request_deinit(struct report_request *request);

// Completes the options for these results. With NULL, it takes one that lacks nothing, to find
// mistakes early, and may then be called again.
struct error *report_request_resolve(struct report_request *request,
				     const struct report_input *inputs);

// Whether a column to show or sort by is '?'. Those are then left out of the options.
bool report_request_asks_for_columns(const struct report_request *request);
// Whether a key or a filter is '?'. It cannot be resolved then.
bool report_request_asks_for_keys(const struct report_request *request);
