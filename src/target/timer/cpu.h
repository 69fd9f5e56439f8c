// What the handler needs to know of the CPU.
#pragma once

#include "target/shm/timer.h"

#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

#ifdef __x86_64__

enum {
	RESTORER_FLAG = 0x04000000,
	LARGEST_PAGE_BYTES = 4 << 10,
	LEAST_SIGNAL_STACK_BYTES = 8 << 10
};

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

// The context that a handler was given, if the registers are as the kernel sets them for its start;
// otherwise NULL.
static inline const ucontext_t *context_of_fresh_handler(const mcontext_t *context)
{
	enum { CONTEXT_OFFSET = 8, INFO_OFFSET = 312 };
	const greg_t *registers = context->gregs;
	bool is_fresh = registers[REG_RAX] == 0 && (uint64_t)registers[REG_RDI] < NSIG &&
			registers[REG_RDX] - registers[REG_RSP] == CONTEXT_OFFSET &&
			registers[REG_RSI] - registers[REG_RSP] == INFO_OFFSET;
	return is_fresh ? (const ucontext_t *)registers[REG_RDX] : NULL;
}

#else

enum { RESTORER_FLAG = 0, LARGEST_PAGE_BYTES = 64 << 10, LEAST_SIGNAL_STACK_BYTES = 16 << 10 };

// The vDSO has it.
#define return_from_signal NULL

static inline void read_registers(const mcontext_t *context, uint64_t *registers)
{
	for (size_t i = 0; i < TIMER_SP; i++)
		registers[i] = context->regs[i];
	registers[TIMER_SP] = context->sp;
	registers[TIMER_SP + 1] = context->pc;
}

// Only a handler with SA_SIGINFO can be told so.
static inline const ucontext_t *context_of_fresh_handler(const mcontext_t *context)
{
	bool is_fresh = context->regs[0] < NSIG && context->regs[1] == context->sp &&
			context->regs[2] == context->sp + sizeof(siginfo_t) &&
			context->regs[29] > context->sp + sizeof(siginfo_t) + sizeof(*context);
	return is_fresh ? (const ucontext_t *)context->regs[2] : NULL;
}

#endif
