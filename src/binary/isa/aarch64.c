// What an instruction does is read from its fields, and only its text is left to Capstone. Each
// extension keeps to the same groups of encodings, so code that is newer than Capstone still has
// its loops.
#include "binary/isa/aarch64.h"

#include "binary/isa/code_image.h"

#include <elf.h>

enum { MOST_STEPS_TO_LOAD = 32 };

static const uint8_t flow_by_transfer[] = {
	[A64_NO_TRANSFER] = FLOW_NEXT,
	[A64_BRANCH] = FLOW_BRANCH,
	[A64_JUMP] = FLOW_JUMP,
	[A64_CALL] = FLOW_CALL,
	[A64_JUMP_TO_REGISTER] = FLOW_JUMP_COMPUTED,
	[A64_CALL_TO_REGISTER] = FLOW_CALL_COMPUTED,
	[A64_RETURN] = FLOW_RETURN,
};

// UDF, BRK and HLT.
static bool is_trap(uint32_t word)
{
	return word >> 16 == 0 || word >> 21 == 0x6a1 || word >> 21 == 0x6a2;
}

// NOP and BTI.
static bool is_padding(uint32_t word)
{
	return word == 0xd503201f || (word & 0xffffff3f) == 0xd503241f;
}

static void decode(uint64_t address, struct bytes code, struct instruction *out)
{
	*out = (struct instruction){address, 0, aarch64_size(address, code), FLOW_TRAP};
	struct reader in = reader_of(code.data, code.size);
	uint32_t word = reader_le32(&in);
	if (out->size != A64_BYTES || is_trap(word))
		return;
	out->flow = is_padding(word)
			    ? FLOW_PADDING
			    : flow_by_transfer[a64_transfer_of(word, address, &out->target)];
	aarch64_classify(word, out);
	// The first instruction of a PLT entry stands for all of it.
	uint64_t slot = a64_slot_of_stub(word, reader_le32(&in), address);
	if (slot && (reader_le32(&in) & 0xffc003ff) == 0x91000210) { // add x16, x16, #N
		out->flow = FLOW_JUMP_SLOT;
		out->target = slot;
	}
}

static uint32_t word_at(const struct code_image *image, uint64_t address)
{
	struct bytes code = image->bytes_at(image->binary, address);
	struct reader in = reader_of(code.data, code.size);
	return reader_le32(&in);
}

// Moves back to the nearest instruction that may change the register, and gives it; or 0.
static uint32_t find_change(const struct code_image *image, uint64_t start, uint64_t *address,
			    unsigned number)
{
	for (int left = MOST_STEPS_TO_LOAD; left && *address > start; left--) {
		uint32_t word = word_at(image, *address -= A64_BYTES);
		bool loads_pair = (word & 0x3e400000) == 0x28400000;
		if (a64_transfer_of(word, *address, &(uint64_t){0}) != A64_NO_TRANSFER ||
		    a64_rd(word) == number || (loads_pair && a64_bits(word, 14, 10) == number))
			return word;
	}
	return 0;
}

// What -fno-plt makes of a call: "adrp x1, PAGE", "ldr x1, [x1, #OFFSET]" and "blr x1".
static uint64_t find_slot(const struct code_image *image, uint64_t start, uint64_t address)
{
	uint32_t load = find_change(image, start, &address, a64_rn(word_at(image, address)));
	if ((load & 0xffc00000) != 0xf9400000)
		return 0;
	uint32_t page = find_change(image, start, &address, a64_rn(load));
	return a64_makes_address(page)
		       ? a64_made_address(page, address) + a64_bits(load, 21, 10) * sizeof(uint64_t)
		       : 0;
}

const struct isa isa_aarch64 = {
	.elf_machine = EM_AARCH64,
	.uname_machine = "aarch64",
	.decode = decode,
	.format = aarch64_format,
	.find_table = aarch64_find_table,
	.find_slot = find_slot,
};
