// Works out, backwards from a computed jump, whether its target is base + table[index]. That covers
// what compilers make of a switch or a computed goto, position-independent or not, optimized or
// not.
#include "binary/isa/listing.h"
#include "binary/isa/x86.h"

enum { MOST_DEPTH = 8, MOST_STEPS_TO_CHECK = 12, COST_OF_OPERANDS = 8 };

// constant + (something unknown) + (an entry of a table)
struct x86_value {
	uint64_t constant;
	bool has_unknown;
	uint64_t table;
	uint8_t entry_bytes; // 0 without a table
};

static const struct x86_value unknown = {.has_unknown = true};

// A point on the trail, and what may still be done from it.
struct x86_point {
	const struct trail *trail;
	uint32_t at;
	unsigned depth;
	bool in_address; // an address is not worth tracing through further loads
};

static const struct instruction *instruction_at(struct x86_point cursor)
{
	return &cursor.trail->listing->instructions.items[cursor.at];
}

static bool is_32_bit(struct x86_point cursor)
{
	return cursor.trail->listing->image->isa == &isa_i386;
}

static struct bytes bytes_at(struct x86_point cursor, uint64_t address)
{
	const struct code_image *image = cursor.trail->listing->image;
	return image->bytes_at(image->binary, address);
}

static bool decode_at(struct x86_point cursor, struct x86_instruction *out)
{
	return budget_spend(&cursor.trail->listing->budget, COST_OF_OPERANDS) &&
	       (is_32_bit(cursor) ? i386_decode_fully : x86_decode_fully)(
		       bytes_at(cursor, instruction_at(cursor)->address), out);
}

static bool step_back(struct x86_point *cursor)
{
	cursor->at = cursor->trail->came_from[cursor->at];
	return cursor->at != NO_INSTRUCTION;
}

static ZydisRegister whole(ZydisRegister reg)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
}

static bool is_stack_slot(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.index &&
	       (whole(operand->mem.base) == ZYDIS_REGISTER_RSP ||
		whole(operand->mem.base) == ZYDIS_REGISTER_RBP);
}

static bool same_place(const ZydisDecodedOperand *a, const ZydisDecodedOperand *b)
{
	if (a->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return b->type == a->type && whole(a->reg.value) == whole(b->reg.value);
	return is_stack_slot(a) && is_stack_slot(b) && a->mem.base == b->mem.base &&
	       a->mem.disp.value == b->mem.disp.value;
}

static bool writes(const struct x86_instruction *in, const ZydisDecodedOperand *place)
{
	if (in->info.mnemonic == ZYDIS_MNEMONIC_CALL)
		return place->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		       whole(place->reg.value) == ZYDIS_REGISTER_RAX;
	for (unsigned i = 0; i < in->info.operand_count; i++) {
		if ((in->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    same_place(&in->operands[i], place))
			return true;
	}
	return false;
}

// 32-bit code learns its own address by a call: of "mov (%esp), REGISTER; ret", or of the next
// instruction, which pops it. This gives that register, if the instruction is such a call.
static ZydisRegister register_given_pc(struct x86_point cursor)
{
	enum { POP = 0x58, REGISTER_SHIFT = 11 };
	const uint32_t load_from_top = 0xc324048b;
	const struct instruction *call = instruction_at(cursor);
	if (!is_32_bit(cursor) || call->flow != FLOW_CALL)
		return ZYDIS_REGISTER_NONE;
	struct bytes code = bytes_at(cursor, call->target);
	struct reader in = reader_of(code.data, code.size);
	uint32_t word = reader_le32(&in);
	if (call->target == call->address + call->size && (word & 0xf8) == POP)
		return ZYDIS_REGISTER_RAX + (word & 7);
	if ((word & ~(7U << REGISTER_SHIFT)) == load_from_top)
		return ZYDIS_REGISTER_RAX + (word >> REGISTER_SHIFT & 7);
	return ZYDIS_REGISTER_NONE;
}

static struct x86_value sum(struct x86_value a, struct x86_value b)
{
	if (a.entry_bytes && b.entry_bytes)
		return unknown;
	return (struct x86_value){a.constant + b.constant, a.has_unknown || b.has_unknown,
				  a.table + b.table, a.entry_bytes + b.entry_bytes};
}

static struct x86_value value_of(struct x86_point cursor, const ZydisDecodedOperand *operand);

static struct x86_value value_of_register(struct x86_point cursor, ZydisRegister reg)
{
	ZydisDecodedOperand operand = {.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg = {reg}};
	return reg ? value_of(cursor, &operand) : (struct x86_value){0};
}

static struct x86_value address_of(struct x86_point cursor, const ZydisDecodedOperandMem *memory)
{
	if (memory->base == ZYDIS_REGISTER_RIP)
		return (struct x86_value){instruction_at(cursor)->target};
	struct x86_value scaled =
		memory->scale > 1 ? unknown : value_of_register(cursor, memory->index);
	return sum(sum(value_of_register(cursor, memory->base), scaled),
		   (struct x86_value){(uint64_t)memory->disp.value});
}

static struct x86_value result_of(struct x86_point cursor, const struct x86_instruction *in)
{
	const ZydisDecodedOperand *operands = in->operands;
	switch (in->info.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_CDQE:
		return value_of(cursor, &operands[1]);
	case ZYDIS_MNEMONIC_LEA:
		return address_of(cursor, &operands[1].mem);
	case ZYDIS_MNEMONIC_ADD:
		return sum(value_of(cursor, &operands[0]), value_of(cursor, &operands[1]));
	case ZYDIS_MNEMONIC_POP: {
		uint64_t address = instruction_at(cursor)->address;
		bool pops_pc = step_back(&cursor) && instruction_at(cursor)->target == address &&
			       register_given_pc(cursor);
		return pops_pc ? (struct x86_value){address} : unknown;
	}
	default:
		return unknown;
	}
}

// Its value just before the instruction at the cursor runs.
static struct x86_value value_of(struct x86_point cursor, const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return (struct x86_value){operand->imm.value.u};
	if (++cursor.depth > MOST_DEPTH)
		return unknown;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !is_stack_slot(operand)) {
		if (cursor.in_address || (operand->size != 32 && operand->size != 64))
			return unknown;
		cursor.in_address = true;
		struct x86_value address = address_of(cursor, &operand->mem);
		return (struct x86_value){.table = address.constant,
					  .entry_bytes = operand->size / 8};
	}
	for (struct x86_instruction in; step_back(&cursor) && decode_at(cursor, &in);) {
		ZydisRegister given = register_given_pc(cursor);
		if (given && operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    whole(operand->reg.value) == given)
			return (struct x86_value){instruction_at(cursor)->address + in.info.length};
		if (!given && writes(&in, operand))
			return result_of(cursor, &in);
	}
	return unknown;
}

// How many more than the compared number the index can take on the way that was followed, or -1 if
// the branch does not bound it from above.
static int slack_of(ZydisMnemonic branch, bool taken)
{
	if (branch == (taken ? ZYDIS_MNEMONIC_JBE : ZYDIS_MNEMONIC_JNBE))
		return 1;
	return branch == (taken ? ZYDIS_MNEMONIC_JB : ZYDIS_MNEMONIC_JNB) ? 0 : -1;
}

// The number of cases, from the range check that comes shortly before the jump; or 0.
static uint32_t checked_count(struct x86_point cursor)
{
	int slack = -1;
	struct x86_instruction in;
	for (uint32_t steps = 0, after = cursor.at;
	     steps < MOST_STEPS_TO_CHECK && step_back(&cursor); steps++, after = cursor.at) {
		const struct instruction *here = instruction_at(cursor);
		if (slack < 0 ? here->flow == FLOW_NEXT : here->operation == OPERATION_COPY)
			continue;
		if (!decode_at(cursor, &in))
			return 0;
		if (slack < 0) {
			slack = slack_of(in.info.mnemonic, after != cursor.at + 1);
			if (slack < 0)
				return 0;
		} else if (in.info.cpu_flags->modified) {
			bool compares = (in.info.mnemonic == ZYDIS_MNEMONIC_CMP ||
					 in.info.mnemonic == ZYDIS_MNEMONIC_SUB) &&
					in.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
			uint64_t mask = in.operands[0].size == 8 ? UINT8_MAX : UINT16_MAX;
			return compares ? (uint32_t)(in.operands[1].imm.value.u & mask) + slack : 0;
		}
	}
	return 0;
}

bool x86_find_table(const struct trail *trail, uint32_t jump, struct jump_table *table)
{
	struct x86_point cursor = {trail, jump};
	struct x86_instruction in;
	if (!decode_at(cursor, &in))
		return false;
	struct x86_value target = value_of(cursor, &in.operands[0]);
	if (target.has_unknown || !target.table)
		return false;
	*table = (struct jump_table){target.table, target.constant, target.entry_bytes,
				     checked_count(cursor)};
	if (is_32_bit(cursor)) {
		table->address = (uint32_t)table->address;
		table->base = (uint32_t)table->base;
		table->is_unsigned = !table->base;
	}
	return true;
}
