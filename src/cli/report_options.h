// From the command line to the options of a report or an export.
#pragma once

#include "cli/arguments.h"
#include "present/report/report.h"

// Zero is empty.
struct report_request {
	struct report_options options;
	VEC(struct sort_key) sort_keys;
	char *function;
	bool lists_columns; // a column was given as '?'
	bool is_answered;   // some other value was '?', and its choices have been printed
	bool is_silent;	    // set beforehand, so that they are not
	bool is_html;
};

void report_request_deinit(struct report_request *request);

// The grouping, filters and modes.
struct error *request_read_query(struct report_request *request, const struct arguments *arguments);
// Those, and all the rest that -report takes.
struct error *request_read_report(struct report_request *request,
				  const struct arguments *arguments);

size_t count_results(const struct arguments *arguments);

// Text for standard output, as wide as the terminal.
struct table_style style_of_standard_output(void);

bool asks_for_choices(const char *value);
void print_choice(const char *name, const char *description);
