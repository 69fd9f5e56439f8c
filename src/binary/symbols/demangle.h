// From a symbol's name to the names that people read.
#pragma once

#include "base/intern.h"
#include "binary/symbols/routine.h"

// The length of the name without what optimizers append to copies and parts of a function, as in
// "solve.constprop.0.cold".
size_t name_length_without_clones(const char *symbol);

// Sets `name` and `full_name` from the first `length` bytes of a C, C++ or Rust symbol. Returns
// whether it was mangled.
bool demangle(const char *symbol, size_t length, struct intern_pool *strings,
	      struct source_function *function);
