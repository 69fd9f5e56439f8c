// The text of -help, fitted to 80 columns on standard output.
#pragma once

#include "cli/common/options.h"

void print_paragraph(const char *text);
// A term, with its description in a column beside it.
void print_entry(const char *term, const char *text);
void print_option(const struct option_spec *option);
// All that the action takes, knobs aside, under a heading.
void print_options_of(enum option_id action);
