// From the names that users type to rows of the table of options.
#pragma once

#include "base/error.h"
#include "cli/common/options.h"

// Finds an action or option by its letter, its name or an abbreviation, given without dashes.
// `negated` says whether a flag was named with "no-" before it.
struct error *option_find(const char *typed, const struct option_spec **option, bool *negated);
// The same for a word of a command line, such as "--limit=3". It must start with a dash.
struct error *option_find_in_word(const char *word, const struct option_spec **option,
				  bool *negated);
// The row of this role with this whole name, or NULL.
const struct option_spec *option_named(enum option_role role, const char *name);
// As option_named, with an error that calls the name a `what` and suggests the nearest.
struct error *option_find_named(enum option_role role, const char *what, const char *name,
				const struct option_spec **option);
