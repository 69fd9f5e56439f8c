// Compiles the frame sizes of a Go function into unwind rows.
#pragma once

#include "binary/unwind/table.h"

// Appends its rows to the table's. A function without frame sizes has no size.
struct compiled_function compile_go_function(struct unwind_table *table, size_t index);
