// A command line that has been checked against the table of options, so reading it cannot fail.
#pragma once

#include "base/option_value.h"
#include "cli/common/collect_types.h"
#include "cli/common/options.h"

#include <stdint.h>

#define AGENT_HELP_HINT "see 'kelvin-agent -help'"

struct argument {
	struct words texts;
	double number; // also a flag's state or the index of a choice
	int position;  // where on the command line it was first given
};

// Zero is empty.
struct arguments {
	enum option_id action;
	const struct collect_type *type; // for ACTION_COLLECT
	char *const *program; // and its arguments, up to a NULL; or NULL. For -help, the topics
	// With ACTION_HELP: the option that was given '?', or the action that stood beside -help.
	const struct option_spec *help_about;
	const char *help_type; // the value of that action, or NULL
	bool list_choices;

	struct argument *values; // one for each row of the table
	struct intern_pool strings;
};

// `argv` must outlast the result, which needs deinit even after an error. The actions interpret
// the text of -group-by, -filter, -time-filter, -column, -sort-asc, -sort-desc,
// -csv-delimiter and -source-object themselves, including '?'.
struct error *arguments_parse(char *const *argv, struct arguments *arguments);
// The same for 'kelvin-agent collect', from the word after that. The caller sets the type.
struct error *arguments_parse_for_agent(char *const *words, struct arguments *arguments);
void arguments_deinit(struct arguments *arguments);

bool argument_given(const struct arguments *arguments, enum option_id id);
// Whether `first` was given before `second`.
bool argument_precedes(const struct arguments *arguments, enum option_id first,
		       enum option_id second);
// The last value, which is never empty; NULL if there is none.
const char *argument_text(const struct arguments *arguments, enum option_id id);
// Every value in order, split at commas if the option takes a list. It stays the arguments'.
struct words argument_list(const struct arguments *arguments, enum option_id id);
// For -x and -no-x, and for on and off; the option's default if it was not given.
bool argument_flag(const struct arguments *arguments, enum option_id id);
// These give 0 for an option that was not given.
double argument_number(const struct arguments *arguments, enum option_id id);
int argument_integer(const struct arguments *arguments, enum option_id id);
// The number times a unit such as NS_PER_SECOND, rounded.
int64_t argument_scaled(const struct arguments *arguments, enum option_id id, int64_t unit);
// A member of the option's enum in options.h.
int argument_choice(const struct arguments *arguments, enum option_id id);
