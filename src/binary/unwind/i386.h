// What is particular to 32-bit x86.
#pragma once

#include "binary/unwind/step.h"
#include "binary/unwind/walk.h"

enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP };

void i386_amend_row(struct unwind_table *table, uint64_t pc, bool is_return,
		    struct unwind_row *row);

// Many of glibc's string functions miscount their pushes, memcpy among them. If a function makes no
// other room on the stack, nothing stale lies between the stack pointer and its return address.
enum { I386_MOST_PUSHES = 5 };

// Whether the site may be in one, given how the step by its row ended.
bool i386_may_miscount_pushes(const struct pc_site *site, enum walk_end end);
// As step.h's, from the walk's last frame. Registers that may have been pushed are forgotten.
enum evaluation i386_step_over_pushes(const struct walk *walk, const struct stack_memory *memory,
				      unsigned pushes, struct unwind_regs *caller, uint64_t *slot);

// Corrects the stack pointer that a step by the frame pointer gave, if that frame was realigned.
void i386_undo_realignment(const struct stack_memory *memory, struct unwind_regs *caller);
