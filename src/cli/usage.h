// The wording that -help and the manual page share.
#pragma once

#include "cli/common/options.h"

// How the option is written, such as "-r, -result-dir DIR". The caller frees it.
char *option_synopsis(const struct option_spec *option);
// Whether the help of `action` describes the option, knobs aside.
bool option_belongs_to(const struct option_spec *option, enum option_id action);

struct example {
	enum option_id action;
	const char *purpose, *command;
};

// The first of each action is its most typical.
extern const struct example examples[];
extern const size_t example_count;
