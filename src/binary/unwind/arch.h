// What the unwinder knows of one kind of CPU. Registers go by their DWARF numbers.
#pragma once

#include "base/reader.h"

enum {
	UNWIND_REGISTERS = 33,
	UNWIND_TRACKED = 7,
	CALL_MOST_BYTES = 7,
	STUB_MOST_BYTES = 8,
};

struct unwind_regs {
	uint64_t values[UNWIND_REGISTERS];
	uint64_t known; // a bit for each
	// The kernel gives a 32-bit program's registers as those of the 64-bit CPU.
	bool is_32_bit;
};

// Instructions cannot be decoded backwards with certainty, so both may hold.
struct call_guess {
	bool may_be_direct, may_be_indirect;
	uint64_t target;
};

enum jump_kind { JUMP_NONE, JUMP_DIRECT, JUMP_INDIRECT };

struct unwind_table;
struct unwind_row;

struct unwind_arch {
	uint16_t machine; // EM_*
	int64_t word_bytes;
	uint8_t pc, sp, fp;
	uint8_t link; // where a call leaves the return address; 0 if it pushes it
	// The return address, the frame pointer, then other registers that a call preserves.
	uint8_t tracked[UNWIND_TRACKED];
	uint64_t preserved; // the same and the stack pointer, as bits
	// How far above the stack pointer the frame's address is on entry to a function.
	int32_t entry_cfa_offset;
	uint64_t address_mask; // the other bits of a return address may hold its signature
	uint8_t instruction_alignment;
	const struct unwind_arch *mode_32; // of its 32-bit programs; NULL if they are not unwound
	// Of such a mode: for each of its registers up to the pc, the 64-bit one that holds it.
	const uint8_t *wide_registers;

	// The call that would end with these bytes, and return to the address.
	struct call_guess (*call_before)(const uint8_t bytes[CALL_MOST_BYTES], uint64_t address);
	// The jump, if an instruction starts at the reader, which stands at the address. `step` is
	// how far on the next one can start: 1 where the sizes of instructions are not known.
	enum jump_kind (*jump_at)(struct reader code, uint64_t address, uint64_t *target,
				  size_t *step);
	// Whether these bytes start a PLT entry.
	bool (*is_stub)(const uint8_t bytes[STUB_MOST_BYTES]);
	// Whether a function that starts with these bytes saves the frame pointer at once.
	bool (*starts_frame)(const uint8_t bytes[STUB_MOST_BYTES]);
	// Replaces the row for a pc of the file where the code there knows better. May be NULL.
	void (*amend_row)(struct unwind_table *table, uint64_t pc, bool is_return,
			  struct unwind_row *row);
};

extern const struct unwind_arch unwind_x86_64, unwind_i386, unwind_aarch64;

// That in which the CPU runs a file for this machine (EM_*). The CPU may be NULL.
static inline const struct unwind_arch *unwind_mode_of(const struct unwind_arch *cpu,
						       uint16_t machine)
{
	return cpu && cpu->mode_32 && cpu->mode_32->machine == machine ? cpu->mode_32 : cpu;
}

// Whether these are of a 32-bit program whose stacks cannot be walked.
static inline bool regs_are_foreign(const struct unwind_regs *regs, const struct unwind_arch *cpu)
{
	return regs->is_32_bit && !cpu->mode_32;
}

static inline bool regs_know(const struct unwind_regs *regs, uint64_t number)
{
	return number < UNWIND_REGISTERS && (regs->known >> number & 1);
}

static inline void regs_set(struct unwind_regs *regs, unsigned number, uint64_t value)
{
	regs->values[number] = value;
	regs->known |= UINT64_C(1) << number;
}

static inline void regs_forget(struct unwind_regs *regs, unsigned number)
{
	regs->known &= ~(UINT64_C(1) << number);
}
