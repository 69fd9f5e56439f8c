#include "binary/isa/x86_moves.h"
#include "binary/unwind/i386.h"
#include "binary/unwind/x86_signal.h"

#include <elf.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R12 = 12, R13, R14, R15, RIP };

enum {
	PUSH_RBP = 0x55,
	CALL_REL32 = 0xe8,
	JMP_REL32 = 0xe9,
	JMP_REL8 = 0xeb,
	JCC_REL8 = 0x70,
	TWO_BYTE = 0x0f,
	JCC_REL32 = 0x80,
	// The middle bits of the ModRM byte that follows choose the operation.
	GROUP_FF = 0xff,
	FF_CALL = 2,
	FF_JMP = 4,
};

static unsigned operation_of(uint8_t modrm)
{
	return modrm >> 3 & 7;
}

// The length of a GROUP_FF instruction, without prefixes.
static unsigned indirect_length(uint8_t modrm, uint8_t sib)
{
	unsigned mode = modrm >> 6, base = modrm & 7;
	if (mode == 3)
		return 2;
	bool has_sib = base == 4;
	if (has_sib)
		base = sib & 7;
	unsigned displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
	return 2 + has_sib + displacement;
}

static struct call_guess call_before(const uint8_t bytes[CALL_MOST_BYTES], uint64_t address)
{
	const uint8_t *end = bytes + CALL_MOST_BYTES;
	int32_t distance;
	memcpy(&distance, end - sizeof(distance), sizeof(distance));
	struct call_guess guess = {.may_be_direct = end[-5] == CALL_REL32,
				   .target = address + (uint64_t)distance};
	for (unsigned length = 2; length <= CALL_MOST_BYTES; length++) {
		const uint8_t *start = end - length;
		guess.may_be_indirect |=
			start[0] == GROUP_FF && operation_of(start[1]) == FF_CALL &&
			indirect_length(start[1], length > 2 ? start[2] : 0) == length;
	}
	return guess;
}

static enum jump_kind jump_at_32(struct reader code, uint64_t address, uint64_t *target,
				 size_t *step)
{
	*step = 1;
	uint64_t end = address + code.left;
	uint8_t opcode = reader_u8(&code);
	int64_t distance;
	if (opcode == GROUP_FF)
		return operation_of(reader_u8(&code)) == FF_JMP ? JUMP_INDIRECT : JUMP_NONE;
	if (opcode == JMP_REL8 || (opcode & 0xf0) == JCC_REL8)
		distance = (int64_t)(int8_t)reader_u8(&code);
	else if (opcode == JMP_REL32 ||
		 (opcode == TWO_BYTE && (reader_u8(&code) & 0xf0) == JCC_REL32))
		distance = (int32_t)reader_le32(&code);
	else
		return JUMP_NONE;
	*target = end - code.left + (uint64_t)distance;
	return code.overrun ? JUMP_NONE : JUMP_DIRECT;
}

static enum jump_kind jump_at_64(struct reader code, uint64_t address, uint64_t *target,
				 size_t *step)
{
	struct x86_moves instruction = x86_moves_of(address, (struct bytes){code.next, code.left});
	*target = instruction.target;
	*step = instruction.size;
	if (instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP)
		return JUMP_DIRECT;
	return instruction.flow == FLOW_JUMP_SLOT || instruction.flow == FLOW_JUMP_COMPUTED
		       ? JUMP_INDIRECT
		       : JUMP_NONE;
}

static const uint8_t *after_landing_mark(const uint8_t *bytes)
{
	static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa},
			     endbr32[] = {0xf3, 0x0f, 0x1e, 0xfb};
	bool is_marked = memcmp(bytes, endbr64, sizeof(endbr64)) == 0 ||
			 memcmp(bytes, endbr32, sizeof(endbr32)) == 0;
	return is_marked ? bytes + sizeof(endbr64) : bytes;
}

static bool starts_frame(const uint8_t bytes[STUB_MOST_BYTES])
{
	return *after_landing_mark(bytes) == PUSH_RBP;
}

static bool is_stub(const uint8_t bytes[STUB_MOST_BYTES])
{
	static const uint8_t bnd = 0xf2;
	static const uint8_t jump_through_got[] = {GROUP_FF, 0x25}, mold_index[] = {0x41, 0xbb};
	bytes = after_landing_mark(bytes);
	bytes += *bytes == bnd;
	return memcmp(bytes, jump_through_got, 2) == 0 || memcmp(bytes, mold_index, 2) == 0;
}

// A jump through the GOT: at a fixed address, or at the one in ebx. mold first puts an index in
// ecx.
static bool is_stub_32(const uint8_t bytes[STUB_MOST_BYTES])
{
	enum { MOV_TO_ECX = 0xb9, MOV_BYTES = 5, AT_ADDRESS = 0x25, FROM_EBX = 0xa3 };
	const uint8_t *first = after_landing_mark(bytes);
	if (first != bytes && *first == MOV_TO_ECX)
		return true;
	bytes = *first == MOV_TO_ECX ? first + MOV_BYTES : first;
	return bytes[0] == GROUP_FF && (bytes[1] == AT_ADDRESS || bytes[1] == FROM_EBX);
}

const struct unwind_arch unwind_i386 = {
	.machine = EM_386,
	.word_bytes = 4,
	.pc = EIP,
	.sp = ESP,
	.fp = EBP,
	// Calls preserve only four, so the last is repeated.
	.tracked = {EIP, EBP, EBX, ESI, EDI, EDI, EDI},
	.preserved = 1 << EIP | 1 << ESP | 1 << EBP | 1 << EBX | 1 << ESI | 1 << EDI,
	.entry_cfa_offset = 4,
	.address_mask = UINT32_MAX,
	.instruction_alignment = 1,
	.wide_registers = (const uint8_t[]){RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, RIP},
	.call_before = call_before,
	.jump_at = jump_at_32,
	.is_stub = is_stub_32,
	.starts_frame = starts_frame,
	.amend_row = i386_amend_row,
};

const struct unwind_arch unwind_x86_64 = {
	.machine = EM_X86_64,
	.word_bytes = 8,
	.pc = RIP,
	.sp = RSP,
	.fp = RBP,
	.tracked = {RIP, RBP, RBX, R12, R13, R14, R15},
	.preserved = 1 << RIP | 1 << RSP | 1 << RBP | 1 << RBX | 0xf << R12,
	.entry_cfa_offset = 8,
	.address_mask = UINT64_MAX,
	.instruction_alignment = 1,
	.mode_32 = &unwind_i386,
	.call_before = call_before,
	.jump_at = jump_at_64,
	.is_stub = is_stub,
	.starts_frame = starts_frame,
	.amend_row = x86_amend_row,
};
