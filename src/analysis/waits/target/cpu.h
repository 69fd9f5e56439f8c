// The little of the wrappers that is written in assembly.
#pragma once

#include "analysis/waits/messages.h"

#include <stddef.h>

// THUNK(name, helper, subject) defines an exported function that calls
// `void *helper(const void *subject)` with its FIRST_ARGUMENT or THIRD_ARGUMENT, and then jumps to
// what that returns, with every argument as it was. `helper` must be marked FOR_THUNK.
#define FOR_THUNK static __attribute__((used))
#define ASSEMBLY_FUNCTION(name, body)                                                              \
	__asm__(".pushsection .text; .p2align 2; .globl " #name "; .type " #name                   \
		", @function\n" #name ": .cfi_startproc\n" body "\n.cfi_endproc; .size " #name     \
		", . - " #name "; .popsection")

#ifdef __x86_64__

#define FIRST_ARGUMENT "%rdi"
#define THIRD_ARGUMENT "%rdx"
#define THUNK(name, helper, subject)                                                               \
	ASSEMBLY_FUNCTION(name, "endbr64\n"                                                        \
				".irp r, rdi, rsi, rdx, rcx, r8, r9, rax\n"                        \
				"push %\\r; .cfi_adjust_cfa_offset 8\n"                            \
				".endr\n"                                                          \
				"mov " subject ", %rdi; call " #helper "; mov %rax, %r11\n"        \
				".irp r, rax, r9, r8, rcx, rdx, rsi, rdi\n"                        \
				"pop %\\r; .cfi_adjust_cfa_offset -8\n"                            \
				".endr\n"                                                          \
				"jmp *%r11")

static inline __attribute__((always_inline)) void capture_registers(struct wait_registers *into)
{
	__asm__ volatile("lea 0(%%rip), %%rax; mov %%rax, (%0); mov %%rsp, 8(%0);"
			 "mov %%rbx, 16(%0); mov %%rbp, 24(%0); mov %%r12, 32(%0);"
			 "mov %%r13, 40(%0); mov %%r14, 48(%0); mov %%r15, 56(%0)"
			 :
			 : "D"(into)
			 : "rax", "memory");
}

// Copies whole words, unseen by any sanitizer.
static inline void copy_unchecked(void *into, uint64_t from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(into), "+S"(from), "+c"(size) : : "memory");
}

#else

#define FIRST_ARGUMENT "x0"
#define THIRD_ARGUMENT "x2"
#define THUNK(name, helper, subject)                                                               \
	ASSEMBLY_FUNCTION(name, "hint #34\n" /* bti c */                                           \
				"stp x29, x30, [sp, #-80]!; .cfi_def_cfa_offset 80\n"              \
				".cfi_offset 29, -80; .cfi_offset 30, -72; mov x29, sp\n"          \
				"stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]\n"                   \
				"stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]\n"                   \
				"mov x0, " subject "; bl " #helper "; mov x16, x0\n"               \
				"ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]\n"                   \
				"ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]\n"                   \
				"ldp x29, x30, [sp], #80; .cfi_def_cfa_offset 0\n"                 \
				".cfi_restore 29; .cfi_restore 30; br x16")

// Claiming x30 makes the function save its return address first.
static inline __attribute__((always_inline)) void capture_registers(struct wait_registers *into)
{
	__asm__ volatile("adr x16, .; mov x17, sp; stp x16, x17, [%0]; stp x29, x19, [%0, #16];"
			 "stp x20, x21, [%0, #32]; stp x22, x23, [%0, #48]"
			 :
			 : "r"(into)
			 : "x16", "x17", "x30", "memory");
}

static inline void copy_unchecked(void *into, uint64_t from, size_t size)
{
	__asm__ volatile(
		"b 2f; 1: ldr x16, [%1], #8; str x16, [%0], #8; 2: subs %2, %2, #8; b.hs 1b"
		: "+r"(into), "+r"(from), "+r"(size)
		:
		: "x16", "cc", "memory");
}

#endif
