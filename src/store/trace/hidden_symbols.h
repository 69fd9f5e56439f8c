// Finds the symbols that no later sample can take, since newer code has all their addresses.
#pragma once

#include "store/trace/record.h"

// The symbols must be in order of time. The caller frees the answer, which has a flag for each.
bool *find_hidden_symbols(const struct trace_symbol *symbols, size_t count);
