// What the handler needs to know of the CPU.
#pragma once

#include "shm/timer.h"

#include <stddef.h>
#include <ucontext.h>

#ifdef __x86_64__

enum { RESTORER_FLAG = 0x04000000, LEAST_SIGNAL_STACK_BYTES = 8 << 10 };

// In the very bytes by which debuggers know it.
static __attribute__((naked, unused)) void return_from_signal(void)
{
	__asm__("mov $15, %rax; syscall");
}

static inline void read_registers(const mcontext_t *context, uint64_t *registers)
{
	static const uint8_t by_dwarf_number[TIMER_REGISTERS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
	for (size_t i = 0; i < TIMER_REGISTERS; i++)
		registers[i] = (uint64_t)context->gregs[by_dwarf_number[i]];
}

#else

enum { RESTORER_FLAG = 0, LEAST_SIGNAL_STACK_BYTES = 16 << 10 };

// The vDSO has it.
#define return_from_signal NULL

static inline void read_registers(const mcontext_t *context, uint64_t *registers)
{
	for (size_t i = 0; i < TIMER_SP; i++)
		registers[i] = context->regs[i];
	registers[TIMER_SP] = context->sp;
	registers[TIMER_SP + 1] = context->pc;
}

#endif
