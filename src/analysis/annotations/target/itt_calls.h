// The ITT functions that Kelvin implements.
#pragma once

#include <stdint.h>

// By the client's name for it. NULL if there is none, or it needs an option that is not among
// these.
void *itt_function_named(const char *name, uint32_t options);
