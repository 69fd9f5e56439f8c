// The stacks of waits and of releases. They end at the function that the program called: what
// libc and the kernel do below it is the same for every wait.
#pragma once

#include "analysis/waits/collect/waits.h"

// Sets the stack of the place. The registers' stack pointer and pc must be known.
void wait_stack(struct waits *waits, struct live_process *process, const struct unwind_regs *regs,
		const struct stack_memory *memory, struct wait_place *place);
// The stack of the function that called an unlock, from registers inside Kelvin's library.
uint32_t release_stack(struct waits *waits, struct live_process *process,
		       const struct unwind_regs *regs, const struct stack_memory *memory);
// How many frames of the walk just made say nothing of the wait: 32-bit x86 programs make every
// system call through one function of the vDSO.
size_t wait_first_frame(const struct waits *w);
