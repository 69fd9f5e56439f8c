// Checks the value of one option and keeps it.
#pragma once

#include "cli/common/arguments.h"

// Says what Kelvin lacks for the option, and what it has instead. `value` may be NULL.
struct error *option_refusal(const struct option_spec *option, const char *value);

// `text` must outlast the arguments. A flag's text is "true" or "false".
struct error *arguments_store(struct arguments *arguments, const struct option_spec *option,
			      const char *text, int position);
