// From the command line to the request of a report or an export.
#pragma once

#include "cli/common/arguments.h"
#include "present/report/request.h"

// Fills an empty request, which the arguments must outlast. It suits -gui too.
struct error *request_of_arguments(const struct arguments *arguments,
				   struct report_request *request);
// Writes the choices of each value that is '?', but for columns; and says whether there was one.
bool answer_questions(const struct arguments *arguments, const struct report_request *request,
		      FILE *out);

// Text for standard output, as wide as the terminal.
struct table_style style_of_standard_output(void);
