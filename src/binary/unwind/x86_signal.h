#pragma once

#include "binary/unwind/table.h"

// The `amend_row` of x86-64.
void x86_amend_row(struct unwind_table *table, uint64_t pc, bool is_return, struct unwind_row *row);
