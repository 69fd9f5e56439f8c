// From a symbol's name to the names that people read.
#pragma once

#include "base/intern.h"
#include "binary/symbols/routine.h"
#include "binary/symbols/suffixes.h"

// Sets `name` and `full_name` from the first `length` bytes of a C, C++ or Rust symbol. Returns
// whether it was mangled.
bool demangle(const char *symbol, size_t length, struct intern_pool *strings,
	      struct source_function *function);
