#pragma once

#include <stdbool.h>

// Whether a library's function of this mangled name never returns.
bool is_final_call(const char *name);
