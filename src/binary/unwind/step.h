// One step of a walk: from a frame's registers to its caller's.
#pragma once

#include "binary/unwind/expression.h"
#include "binary/unwind/table.h"

// These fill `caller`, and `slot` with the address that its pc was read from, or 0.
enum evaluation step_by_row(const struct unwind_table *table, const struct unwind_row *row,
			    const struct stack_memory *memory, const struct unwind_regs *regs,
			    struct unwind_regs *caller, uint64_t *slot);
enum evaluation step_by_frame_pointer(const struct unwind_arch *arch,
				      const struct stack_memory *memory,
				      const struct unwind_regs *regs, struct unwind_regs *caller,
				      uint64_t *slot);
// By the frame pointer, however far away that leads.
enum evaluation step_to_any_stack(const struct unwind_arch *arch, const struct stack_memory *memory,
				  const struct unwind_regs *regs, struct unwind_regs *caller,
				  uint64_t *slot);
// As at a function's first instruction.
enum evaluation step_on_entry(const struct unwind_arch *arch, const struct stack_memory *memory,
			      const struct unwind_regs *regs, struct unwind_regs *caller,
			      uint64_t *slot);

// With a link register, the saved frame pointer may lie anywhere in its frame, so a step without
// rules gives only the least that the caller's stack pointer can be. This works it out from the
// caller's own row and frame pointer. Failing that it is forgotten, unless `may_be_exact`.
void step_settle_sp(const struct unwind_table *table, const struct unwind_row *row,
		    bool may_be_exact, struct unwind_regs *caller);
