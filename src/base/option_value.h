// Reads the values that users give to options, on a command line or in an address of the viewer.
// Errors call the option by `option`, such as "-limit" or "-knob sampler".
#pragma once

#include "base/error.h"
#include "base/intern.h"

// A VEC with a name, so that functions can take it.
struct words {
	const char **items;
	size_t count, capacity;
};

struct number_range {
	const char *what; // such as "SECONDS"
	double least, most;
	bool is_whole;
};

// '?' asks for the choices. Also takes NULL.
bool is_question(const char *text);

// The pool's own copy of `length` bytes of the text, without the blanks around them.
const char *intern_trimmed(struct intern_pool *pool, const char *text, size_t length);
// Appends what stands between the commas.
void split_list(struct intern_pool *pool, const char *text, struct words *items);

struct error *refuse_empty_value(const char *option, const char *text, bool is_list);
// `choices` ends with a NULL.
struct error *read_choice(const char *option, const char *text, const char *const *choices,
			  double *index);
// Gives 0 for off, false or no, and 1 for their opposites.
struct error *read_switch(const char *option, const char *text, double *on);
struct error *read_in_range(const char *option, const char *text, struct number_range range,
			    double *number);
