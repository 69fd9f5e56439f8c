// The summary and the flame graph as one page that needs no other file.
#pragma once

#include "present/report/report.h"

struct error *html_summary_write(const struct report_options *options,
				 const struct report_input *input, FILE *out);
