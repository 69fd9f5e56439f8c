// The unwind rules in a jitdump: a small .eh_frame for the code that is loaded next.
#pragma once

#include "binary/unwind/table.h"
#include "language/jit/jit_pieces.h"

// Whether the body of a JIT_CODE_UNWINDING_INFO record has more than the header of a table.
bool jit_rules_are_given(struct reader body);

// The row at an address of the piece, compiled into the table; ROW_NONE if no rule covers it.
struct unwind_row jit_rules_row(int dump_fd, const struct jit_piece *piece, uint64_t address,
				struct unwind_table *table);
