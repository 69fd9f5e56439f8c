#include "binary/unwind/frame_pointer.h"

#include "base/macros.h"

#include <elf.h>

enum {
	PROLOGUE_BYTES = 160,
	STACK_ALIGNMENT = 16,
	PROBED_PAGE_BYTES = 4096,
	LONGEST_SUBTRACTION = 7
};

// What x86-64 code subtracts from rsp after "mov %rsp, %rbp": a page at a time, where it probes.
static uint64_t allocated_bytes(const uint8_t *code, size_t size)
{
	static const uint8_t set_frame[] = {0x48, 0x89, 0xe5};
	static const uint8_t subtract_byte[] = {0x48, 0x83, 0xec}, subtract[] = {0x48, 0x81, 0xec};
	static const uint8_t add_minus_128[] = {0x48, 0x83, 0xc4, 0x80};
	uint64_t total = 0;
	for (const uint8_t *at = memmem(code, size, set_frame, sizeof(set_frame));
	     at && at < code + size; at++) {
		uint32_t amount = 0;
		if (memcmp(at, subtract_byte, sizeof(subtract_byte)) == 0)
			amount = at[sizeof(subtract_byte)];
		else if (memcmp(at, add_minus_128, sizeof(add_minus_128)) == 0)
			amount = 128;
		else if (memcmp(at, subtract, sizeof(subtract)) == 0)
			memcpy(&amount, at + sizeof(subtract), sizeof(amount));
		total += amount;
		if (amount && amount != PROBED_PAGE_BYTES)
			break;
	}
	return total;
}

bool walk_on_by_prologue(struct walker *walker, const struct code_space *space,
			 const struct stack_memory *memory, struct walk *walk)
{
	const struct unwind_arch *arch = walk->arch;
	const struct pc_site *site = &walk->site;
	uint8_t code[PROLOGUE_BYTES] = {0};
	// What comes after the call is no part of the prologue.
	size_t size = MIN(site->address - site->range.start, sizeof(code) - LONGEST_SUBTRACTION);
	if (arch->machine != EM_X86_64 || site->row.kind != ROW_SIMPLE ||
	    site->row.cfa_register != arch->fp || regs_know(&walk->regs, arch->fp) ||
	    !elf_image_read(site->table->frames.image, site->range.start, code, size))
		return false;
	uint64_t cfa = walk->regs.values[arch->sp] + allocated_bytes(code, size) +
		       (uint64_t)(-site->row.lowest_slot * arch->word_bytes);
	cfa += -cfa % STACK_ALIGNMENT;
	regs_set(&walk->regs, arch->fp, cfa - (uint64_t)site->row.cfa_offset);
	size_t known = walk->frames.count;
	if (walk_on(walker, space, memory, true, walk) == WALK_ROOT)
		return true;
	walk->frames.count = known;
	return false;
}
