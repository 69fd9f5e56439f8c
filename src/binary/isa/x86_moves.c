#include "binary/isa/x86_moves.h"

#include "base/macros.h"
#include "binary/isa/x86.h"

enum { NOT_GENERAL = -1, WORD_BITS = 64, PUSHED_BYTES = 8 };

// The DWARF number of the general register that this one is part of.
static int number_of(ZydisRegister part)
{
	static const int8_t first_eight[] = {0, 2, 1, 3, X86_RSP, X86_RBP, 4, 5};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return NOT_GENERAL;
	int id = (int)whole - ZYDIS_REGISTER_RAX;
	return id < (int)sizeof(first_eight) ? first_eight[id] : id;
}

static int whole_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == WORD_BITS
		       ? number_of(operand->reg.value)
		       : NOT_GENERAL;
}

// Of an operand that is a register plus a constant.
static int base_register(const ZydisDecodedOperand *operand)
{
	bool is_plain = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.index &&
			operand->mem.segment != ZYDIS_REGISTER_FS &&
			operand->mem.segment != ZYDIS_REGISTER_GS &&
			ZydisRegisterGetClass(operand->mem.base) == ZYDIS_REGCLASS_GPR64;
	return is_plain ? number_of(operand->mem.base) : NOT_GENERAL;
}

// No move, if it lacks a register.
static struct move move_of(enum move_kind kind, int to, int from, int64_t offset)
{
	if (to == NOT_GENERAL || from == NOT_GENERAL || offset != (int32_t)offset)
		return (struct move){MOVE_NONE};
	return (struct move){kind, (uint8_t)to, (uint8_t)from, (int32_t)offset};
}

static struct move fetch(int to, const ZydisDecodedOperand *from)
{
	return from->type == ZYDIS_OPERAND_TYPE_MEMORY
		       ? move_of(MOVE_LOAD, to, base_register(from), from->mem.disp.value)
		       : move_of(MOVE_ADD, to, whole_register(from), 0);
}

static struct move put(const ZydisDecodedOperand *to, int from)
{
	return to->type == ZYDIS_OPERAND_TYPE_MEMORY
		       ? move_of(MOVE_STORE, base_register(to), from, to->mem.disp.value)
		       : move_of(MOVE_ADD, whole_register(to), from, 0);
}

// The scratch register starts unknown, so what cannot be fetched is stored as unknown.
static void find_moves(const struct x86_instruction *in, struct move moves[3])
{
	const ZydisDecodedOperand *first = &in->operands[0], *second = &in->operands[1];
	const struct move release = {MOVE_ADD, X86_RSP, X86_RSP, PUSHED_BYTES};
	int to = whole_register(first);
	switch (in->info.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		moves[0] = fetch(X86_SCRATCH, first);
		moves[1] = (struct move){MOVE_ADD, X86_RSP, X86_RSP, -PUSHED_BYTES};
		moves[2] = (struct move){MOVE_STORE, X86_RSP, X86_SCRATCH};
		break;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		moves[0] = (struct move){MOVE_LOAD, X86_SCRATCH, X86_RSP};
		moves[1] = release;
		moves[2] = in->info.operand_count_visible ? put(first, X86_SCRATCH) : moves[2];
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		moves[0] = (struct move){MOVE_ADD, X86_RSP, X86_RBP};
		moves[1] = (struct move){MOVE_LOAD, X86_RBP, X86_RSP};
		moves[2] = release;
		break;
	case ZYDIS_MNEMONIC_MOV:
		moves[0] = fetch(X86_SCRATCH, second);
		moves[1] = put(first, X86_SCRATCH);
		break;
	case ZYDIS_MNEMONIC_XCHG:
		moves[0] = fetch(X86_SCRATCH, first);
		moves[1] = put(first, whole_register(second));
		moves[2] = put(second, X86_SCRATCH);
		break;
	case ZYDIS_MNEMONIC_LEA:
		moves[0] = move_of(MOVE_ADD, to, base_register(second), second->mem.disp.value);
		break;
	case ZYDIS_MNEMONIC_ADD:
		if (second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			moves[0] = move_of(MOVE_ADD, to, to, second->imm.value.s);
		break;
	case ZYDIS_MNEMONIC_SUB:
		if (second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			moves[0] = move_of(MOVE_ADD, to, to, -second->imm.value.s);
		break;
	default:
		break;
	}
}

static uint16_t written_registers(const struct x86_instruction *in)
{
	uint16_t written = 0;
	for (size_t i = 0; i < in->info.operand_count; i++) {
		const ZydisDecodedOperand *operand = &in->operands[i];
		int number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
				     ? number_of(operand->reg.value)
				     : NOT_GENERAL;
		if (number >= 0 && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			written |= 1U << number;
	}
	return written;
}

static uint64_t table_of(const struct x86_instruction *in, uint64_t target)
{
	for (size_t i = 0; i < in->info.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &in->operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.base &&
		    operand->mem.scale == sizeof(uint64_t))
			return (uint64_t)operand->mem.disp.value;
	}
	return in->info.mnemonic == ZYDIS_MNEMONIC_LEA ? target : 0;
}

struct x86_moves x86_moves_of(uint64_t address, struct bytes code)
{
	struct x86_instruction in;
	if (!x86_decode_fully(code, &in))
		return (struct x86_moves){.size = 1, .flow = FLOW_TRAP};
	struct instruction plain = x86_describe(address, &in.info);
	struct x86_moves out = {plain.target, table_of(&in, plain.target), plain.size, plain.flow};
	if (in.info.mnemonic == ZYDIS_MNEMONIC_INT3 || in.info.mnemonic == ZYDIS_MNEMONIC_IRETQ)
		out.flow = FLOW_TRAP;
	out.is_halt = in.info.mnemonic == ZYDIS_MNEMONIC_HLT;
	if (instruction_is_call(&plain) || plain.flow == FLOW_RETURN)
		return out;
	out.is_system_call = in.info.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
	// The kernel's answer, in rax, is no operand.
	out.spoiled = written_registers(&in) | out.is_system_call;
	out.clears_frame_pointer = in.info.mnemonic == ZYDIS_MNEMONIC_XOR &&
				   out.spoiled == 1 << X86_RBP &&
				   in.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
				   in.operands[1].reg.value == in.operands[0].reg.value;
	if (in.info.operand_width == WORD_BITS)
		find_moves(&in, out.moves);
	for (size_t i = 0; i < COUNT_OF(out.moves); i++) {
		if (out.moves[i].kind == MOVE_ADD || out.moves[i].kind == MOVE_LOAD)
			out.spoiled &= ~(1U << out.moves[i].to);
	}
	return out;
}
