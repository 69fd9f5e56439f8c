#include "binary/unwind/aarch64.h"

#include <elf.h>

enum { X19 = 19, X20, X21, X22, X23 };

static uint32_t word_at(const uint8_t *bytes)
{
	struct reader in = reader_of(bytes, A64_BYTES);
	return reader_le32(&in);
}

static struct call_guess call_before(const uint8_t bytes[CALL_MOST_BYTES], uint64_t address)
{
	struct call_guess guess = {0};
	if (address % A64_BYTES)
		return guess;
	enum a64_transfer transfer = a64_transfer_of(word_at(bytes + CALL_MOST_BYTES - A64_BYTES),
						     address - A64_BYTES, &guess.target);
	guess.may_be_direct = transfer == A64_CALL;
	guess.may_be_indirect = transfer == A64_CALL_TO_REGISTER;
	return guess;
}

static enum jump_kind jump_at(struct reader code, uint64_t address, uint64_t *target, size_t *step)
{
	*step = 1;
	if (address % A64_BYTES)
		return JUMP_NONE;
	enum a64_transfer transfer = a64_transfer_of(reader_le32(&code), address, target);
	if (transfer == A64_BRANCH || transfer == A64_JUMP)
		return JUMP_DIRECT;
	return transfer == A64_JUMP_TO_REGISTER ? JUMP_INDIRECT : JUMP_NONE;
}

static uint32_t first_real_word(const uint8_t bytes[STUB_MOST_BYTES])
{
	return word_at(a64_is_hint(word_at(bytes)) ? bytes + A64_BYTES : bytes);
}

// "stp x29, x30, [sp, …]"
static bool starts_frame(const uint8_t bytes[STUB_MOST_BYTES])
{
	return (first_real_word(bytes) & 0xfe407fff) == 0xa8007bfd;
}

// "adrp x16", which also starts the linker's bridges to far functions.
static bool is_stub(const uint8_t bytes[STUB_MOST_BYTES])
{
	return (first_real_word(bytes) & 0x9f00001f) == 0x90000010;
}

const struct unwind_arch unwind_aarch64 = {
	.machine = EM_AARCH64,
	.word_bytes = A64_WORD_BYTES,
	.pc = A64_PC,
	.sp = A64_SP,
	.fp = A64_FP,
	.link = A64_LR,
	// Calls also preserve x24 to x28, but no compiler finds a frame through them.
	.tracked = {A64_PC, A64_FP, X19, X20, X21, X22, X23},
	.preserved = UINT64_C(1) << A64_PC | UINT64_C(1) << A64_SP | 1 << A64_FP | 0x1f << X19,
	.address_mask = (UINT64_C(1) << 48) - 1,
	.instruction_alignment = A64_BYTES,
	.call_before = call_before,
	.jump_at = jump_at,
	.is_stub = is_stub,
	.starts_frame = starts_frame,
	.amend_row = aarch64_amend_row,
};
