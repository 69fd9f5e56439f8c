// What the unwinder reads from aarch64 code.
#pragma once

#include "base/aarch64_word.h"
#include "binary/unwind/table.h"

#define A64_WORD_BYTES INT64_C(8)

enum { A64_PC = 32 };

void aarch64_amend_row(struct unwind_table *table, uint64_t pc, bool is_return,
		       struct unwind_row *row);
// Whether the prologue of the function that has this start points x29 into its frame.
bool aarch64_sets_frame_pointer(const struct unwind_table *table, uint64_t start, uint64_t end);
