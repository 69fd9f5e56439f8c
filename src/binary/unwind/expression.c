#include "binary/unwind/expression.h"

#include <dwarf.h>

enum { MOST_OPERANDS = 32 };

// Every failure latches in the reader. There are no branches, so every expression ends.
struct evaluator {
	struct reader in;
	uint64_t stack[MOST_OPERANDS];
	size_t depth;
};

static void push(struct evaluator *e, uint64_t value)
{
	if (e->depth < MOST_OPERANDS)
		e->stack[e->depth++] = value;
	else
		reader_fail(&e->in);
}

static uint64_t peek(struct evaluator *e, size_t below_top)
{
	if (below_top < e->depth)
		return e->stack[e->depth - 1 - below_top];
	reader_fail(&e->in);
	return 0;
}

static uint64_t pop(struct evaluator *e)
{
	uint64_t top = peek(e, 0);
	e->depth -= e->depth > 0;
	return top;
}

static uint64_t combine(struct evaluator *e, uint8_t opcode)
{
	uint64_t right = pop(e), left = pop(e);
	switch (opcode) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	default:
		reader_fail(&e->in);
		return 0;
	}
}

// DW_OP_const1u to DW_OP_const8s come in pairs of unsigned and signed, doubling in size.
static uint64_t read_constant(struct reader *in, uint8_t opcode)
{
	unsigned index = opcode - DW_OP_const1u, size = 1U << index / 2, spare_bits = 64 - 8 * size;
	uint64_t value = reader_uint(in, size);
	return index % 2 ? (uint64_t)((int64_t)(value << spare_bits) >> spare_bits) : value;
}

static uint64_t read_register_offset(struct reader *in, const struct unwind_regs *regs,
				     uint64_t number)
{
	if (regs_know(regs, number))
		return regs->values[number] + (uint64_t)reader_sleb(in);
	reader_fail(in);
	return 0;
}

// The value that an operation pushes.
static uint64_t operate(struct evaluator *e, uint8_t opcode, const struct unwind_regs *regs)
{
	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_breg0 ... DW_OP_breg31:
		return read_register_offset(&e->in, regs, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return read_register_offset(&e->in, regs, reader_uleb(&e->in));
	case DW_OP_const1u ... DW_OP_const8s:
		return read_constant(&e->in, opcode);
	case DW_OP_constu:
	case DW_OP_consts:
		return reader_leb128(&e->in, opcode == DW_OP_consts);
	case DW_OP_plus_uconst:
		return pop(e) + reader_uleb(&e->in);
	case DW_OP_dup:
	case DW_OP_over:
		return peek(e, opcode == DW_OP_over);
	case DW_OP_neg:
		return -pop(e);
	case DW_OP_not:
		return ~pop(e);
	default:
		return combine(e, opcode);
	}
}

enum evaluation expression_evaluate(struct bytes expression, int64_t word_bytes,
				    const struct unwind_regs *regs,
				    const struct stack_memory *memory, const uint64_t *pushed,
				    uint64_t *result)
{
	struct evaluator e = {reader_of(expression.data, expression.size)};
	uint64_t mask = UINT64_MAX >> (64 - 8 * word_bytes); // sums wrap around
	if (pushed)
		push(&e, *pushed);
	while (e.in.left) {
		uint8_t opcode = reader_u8(&e.in);
		uint64_t word;
		if (opcode == DW_OP_drop)
			pop(&e);
		else if (opcode != DW_OP_deref)
			push(&e, operate(&e, opcode, regs));
		else if (stack_read(memory, pop(&e) & mask, word_bytes, &word))
			push(&e, word);
		else if (!e.in.overrun)
			return EVALUATION_LACKS_MEMORY;
	}
	*result = pop(&e) & mask;
	return e.in.overrun ? EVALUATION_FAILED : EVALUATED;
}
