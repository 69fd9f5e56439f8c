// A profile as a query sees it: which parts of each frame are shown, and what they are called.
#pragma once

#include "store/result/profile.h"

enum loop_mode { LOOPS_HIDDEN, LOOPS_ONLY, LOOPS_AND_FUNCTIONS };
enum stack_mode { STACKS_ALL, STACKS_USER_ONLY, STACKS_USER_PLUS_ONE };

struct view_modes {
	enum loop_mode loops;
	enum stack_mode stacks;
	bool hide_inlined;
	bool spell_overloads; // functions of a module that share a name go by their full names
};

// A frame seen from one of its scopes: the line is where it stands in that scope's function.
struct site {
	uint32_t frame, scope; // both NO_INDEX for [Outside any loop]
	uint32_t source_file, line;
};

#define OUTSIDE_ANY_LOOP ((struct site){NO_INDEX, NO_INDEX})

// What a sample says besides its stack.
struct origin {
	uint32_t thread, cpu, kind;
	uint32_t mark;						// an interval, or NO_INDEX
	uint32_t task, frame, region, labels[LABELS_OF_SAMPLE]; // as in the columns of those names
};

// All that time can be grouped or filtered by.
struct point {
	struct site site;
	struct origin origin;
};

// The calls of one function.
struct calls {
	struct site entry;
	uint32_t thread; // any, of a process that made them
	uint64_t count;
	const char *why_not;	   // NULL if they were counted
	bool shows_inlined_copies; // whose time belongs to none of these calls
};

// What shares a name. Only exact_names.c fills it, when it first needs to.
struct namesakes {
	struct map last_function; // by name
	VEC(uint32_t) earlier_function;
	struct map is_file_name_shared;
};

struct view {
	const struct catalog *catalog;
	const struct profile *profile; // the catalog's
	struct view_modes modes;
	struct intern_pool strings; // names that the profile does not hold
	struct map overloaded_names;
	struct namesakes namesakes;
	VEC(struct calls) calls;
	struct map calls_by_key;
	VEC(uint32_t) call_group_of_process; // calls are summed within a group
};

void view_init(struct view *view, const struct catalog *catalog, struct view_modes modes);
void view_deinit(struct view *view);
// Formats a string that lasts as long as the view. Equal ones are one pointer.
const char *view_printf(struct view *view, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

// A sample without frames is shown as one of unknown code.
static inline uint32_t sampled_stack(uint32_t stack)
{
	return stack == STACK_ROOT ? STACK_UNKNOWN : stack;
}

// The frame's innermost scope, whether or not it is shown.
struct site site_of_frame(const struct profile *profile, uint32_t frame);
// Moves to the scope around it; false if there is none.
bool site_step_out(const struct profile *profile, struct site *site);
// The function that holds the site's machine code.
struct site site_outermost(const struct profile *profile, struct site site);
// Whether the loop and inline modes show it. They hide no placeholder.
bool site_is_shown(const struct view *view, struct site site);

// The function, or the one whose source holds the loop; a placeholder for [Outside any loop].
const struct function *site_function(const struct profile *profile, struct site site);
const struct module *site_module(const struct profile *profile, struct site site);
// NULL if the site is not a loop.
const struct scope *site_loop(const struct profile *profile, struct site site);
const char *function_name(const struct view *view, const struct function *function);
// That of the function, loop or placeholder.
const char *site_name(struct view *view, struct site site);

uint64_t calls_key(const struct view *view, const struct point *point);
// NULL for a loop, and where they are unknown.
const struct calls *calls_at(const struct view *view, const struct point *point);

static inline bool site_is_placeholder(const struct profile *profile, struct site site)
{
	return site_function(profile, site)->type == FUNCTION_PLACEHOLDER;
}
