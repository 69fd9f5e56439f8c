#include "binary/unwind/cfi.h"

#include <dwarf.h>

enum { MOST_REMEMBERED = 16, OPERAND_MASK = 0x3f };
enum { CFA_NEGATE_SIGNED_WITH_PC = 0x2c, CFA_NEGATE_SIGNED = 0x2d }; // aarch64's

struct machine {
	const struct fde *fde;
	cfi_row_visitor *visit;
	void *context;
	struct reader in;
	uint64_t address;
	struct cfi_rules rules, initial;
	size_t remembered_count;
	struct cfi_rules *remembered;
};

static void advance(struct machine *m, uint64_t units)
{
	uint64_t left = m->fde->end - m->address, distance = units * m->fde->code_alignment;
	if (distance && left)
		m->visit(m->context, m->address, &m->rules);
	m->address += distance < left ? distance : left;
}

// Vector registers and the like play no part in unwinding.
static void set_rule(struct machine *m, uint64_t number, struct cfi_rule rule)
{
	if (number < UNWIND_REGISTERS)
		m->rules.registers[number] = rule;
}

static void restore_rule(struct machine *m, uint64_t number)
{
	if (number < UNWIND_REGISTERS)
		m->rules.registers[number] = m->initial.registers[number];
}

static int64_t read_factored(struct machine *m, bool is_signed)
{
	return (int64_t)(reader_leb128(&m->in, is_signed) * (uint64_t)m->fde->data_alignment);
}

static struct cfi_rule read_offset_rule(struct machine *m, enum rule_kind kind, bool is_signed)
{
	return (struct cfi_rule){kind, .offset = read_factored(m, is_signed)};
}

static struct cfi_rule read_expression_rule(struct machine *m, enum rule_kind kind)
{
	struct reader bytes = reader_slice(&m->in, reader_uleb(&m->in));
	return (struct cfi_rule){kind, .expression = {bytes.next, bytes.left}};
}

// The instructions that name a register and then give its rule.
static struct cfi_rule read_rule(struct machine *m, uint8_t opcode)
{
	switch (opcode) {
	case DW_CFA_undefined:
		return (struct cfi_rule){RULE_UNDEFINED};
	case DW_CFA_same_value:
		return (struct cfi_rule){RULE_SAME};
	case DW_CFA_register:
		return (struct cfi_rule){RULE_REGISTER, .source = (uint32_t)reader_uleb(&m->in)};
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return read_offset_rule(m, RULE_AT_OFFSET, opcode == DW_CFA_offset_extended_sf);
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return read_offset_rule(m, RULE_IS_OFFSET, opcode == DW_CFA_val_offset_sf);
	case DW_CFA_expression:
		return read_expression_rule(m, RULE_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return read_expression_rule(m, RULE_IS_EXPRESSION);
	default:
		reader_fail(&m->in);
		return (struct cfi_rule){RULE_UNDEFINED};
	}
}

static bool run_cfa_instruction(struct machine *m, uint8_t opcode)
{
	struct cfi_rule *cfa = &m->rules.cfa;
	if (opcode == DW_CFA_def_cfa_expression) {
		// The register and offset stay, for code that later names only one of them.
		cfa->kind = RULE_IS_EXPRESSION;
		cfa->expression = read_expression_rule(m, RULE_IS_EXPRESSION).expression;
		return true;
	}
	bool both = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf;
	if (both || opcode == DW_CFA_def_cfa_register) {
		cfa->kind = RULE_REGISTER;
		cfa->source = (uint32_t)reader_uleb(&m->in);
	}
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		cfa->offset = (int64_t)reader_uleb(&m->in);
	else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
		cfa->offset = read_factored(m, true);
	else
		return opcode == DW_CFA_def_cfa_register;
	return true;
}

static void run_extended_instruction(struct machine *m, uint8_t opcode)
{
	switch (opcode) {
	case DW_CFA_nop:
	// Signatures are masked off every return address, so it does not matter which have one.
	case CFA_NEGATE_SIGNED:
	case CFA_NEGATE_SIGNED_WITH_PC:
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(m, reader_uint(&m->in, 1U << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_restore_extended:
		restore_rule(m, reader_uleb(&m->in));
		break;
	case DW_CFA_remember_state:
		if (m->remembered_count < MOST_REMEMBERED)
			m->remembered[m->remembered_count++] = m->rules;
		else
			reader_fail(&m->in);
		break;
	case DW_CFA_restore_state:
		if (m->remembered_count)
			m->rules = m->remembered[--m->remembered_count];
		else
			reader_fail(&m->in);
		break;
	case DW_CFA_GNU_args_size:
		reader_uleb(&m->in);
		break;
	default:
		if (!run_cfa_instruction(m, opcode)) {
			uint64_t number = reader_uleb(&m->in);
			set_rule(m, number, read_rule(m, opcode));
		}
	}
}

static bool run_program(struct machine *m, struct bytes program)
{
	for (m->in = reader_of(program.data, program.size); m->in.left;) {
		uint8_t opcode = reader_u8(&m->in), operand = opcode & OPERAND_MASK;
		if (opcode - operand == DW_CFA_advance_loc)
			advance(m, operand);
		else if (opcode - operand == DW_CFA_offset)
			set_rule(m, operand, read_offset_rule(m, RULE_AT_OFFSET, false));
		else if (opcode - operand == DW_CFA_restore)
			restore_rule(m, operand);
		else
			run_extended_instruction(m, opcode);
	}
	return !m->in.overrun;
}

bool cfi_run(const struct fde *fde, cfi_row_visitor *visit, void *context)
{
	struct cfi_rules remembered[MOST_REMEMBERED];
	struct machine m = {fde, visit, context, .address = fde->start, .remembered = remembered};
	if (!run_program(&m, fde->initial_program))
		return false;
	m.initial = m.rules;
	if (!run_program(&m, fde->program))
		return false;
	if (m.address < fde->end)
		visit(context, m.address, &m.rules);
	return true;
}
