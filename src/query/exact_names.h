// Names that tell apart what a report calls the same. A function's name may go on with @MODULE,
// @FILE:LINE of its declaration and @0xSTART, in that order. Files and modules go by their paths.
#pragma once

#include "query/dimension.h"

// By its name, its full name, or that of a function that was folded with it.
bool function_is_called(const struct profile *profile, const struct function *function,
			const char *typed);
// Whether it is the label of the point, made exact.
bool is_exact_label(const char *typed, const struct dimension *dimension, struct view *view,
		    const struct point *point);

// These two add nothing to a name that is the only one of its kind, and last as long as the view.
const char *exact_function_name(struct view *view, const struct function *function);
const char *exact_label(const struct dimension *dimension, struct view *view,
			const struct point *point);
