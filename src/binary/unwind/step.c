#include "binary/unwind/step.h"

enum { MOST_FRAME_POINTER_DISTANCE = 8 << 20 };

static void load_register(const struct unwind_arch *arch, const struct stack_memory *memory,
			  uint64_t address, uint64_t sp, struct unwind_regs *caller,
			  unsigned number)
{
	uint64_t word;
	// Epilogues pop a register without saying so. Its slot is then outside the copy, and the
	// register already holds the caller's value.
	if (is_in_red_zone(address, sp))
		return;
	if (stack_read(memory, address, arch->word_bytes, &word))
		regs_set(caller, number, word);
	else
		regs_forget(caller, number);
}

static enum evaluation step_simply(const struct unwind_arch *arch, const struct unwind_row *row,
				   const struct stack_memory *memory, struct unwind_regs *regs,
				   uint64_t *slot)
{
	if (!regs_know(regs, row->cfa_register))
		return EVALUATION_FAILED;
	uint64_t sp = regs->values[arch->sp];
	uint64_t cfa = regs->values[row->cfa_register] + (uint64_t)row->cfa_offset;
	*slot = row->slots[0] ? cfa + (uint64_t)(row->slots[0] * arch->word_bytes) : 0;
	if (!row->slots[0] && !regs_know(regs, arch->link))
		return EVALUATION_FAILED;
	if (!row->slots[0])
		regs->values[arch->pc] = regs->values[arch->link];
	else if (!stack_read(memory, *slot, arch->word_bytes, &regs->values[arch->pc]))
		return *slot < sp ? EVALUATION_FAILED : EVALUATION_LACKS_MEMORY;
	regs->known &= arch->preserved;
	for (size_t i = 1; i < UNWIND_TRACKED; i++) {
		if (row->slots[i])
			load_register(arch, memory,
				      cfa + (uint64_t)(row->slots[i] * arch->word_bytes), sp, regs,
				      arch->tracked[i]);
	}
	regs->values[arch->sp] = cfa;
	return EVALUATED;
}

// The register's value or, for the rules that say "at", its address. `cfa` is NULL for its own
// rule.
static enum evaluation apply_rule(const struct unwind_arch *arch, const struct cfi_rule *rule,
				  const struct unwind_regs *regs, const struct stack_memory *memory,
				  const uint64_t *cfa, uint64_t *result)
{
	if (rule->kind == RULE_AT_EXPRESSION || rule->kind == RULE_IS_EXPRESSION)
		return expression_evaluate(rule->expression, arch->word_bytes, regs, memory, cfa,
					   result);
	if (rule->kind == RULE_REGISTER && regs_know(regs, rule->source))
		*result = regs->values[rule->source] + (uint64_t)rule->offset;
	else if (cfa && (rule->kind == RULE_AT_OFFSET || rule->kind == RULE_IS_OFFSET))
		*result = *cfa + (uint64_t)rule->offset;
	else
		return EVALUATION_FAILED;
	return EVALUATED;
}

static enum evaluation step_generally(const struct unwind_arch *arch, const struct cfi_rules *rules,
				      const struct stack_memory *memory,
				      const struct unwind_regs *regs, struct unwind_regs *caller,
				      uint64_t *slot)
{
	uint64_t cfa;
	enum evaluation outcome = apply_rule(arch, &rules->cfa, regs, memory, NULL, &cfa);
	if (outcome != EVALUATED)
		return outcome;
	caller->known &= arch->preserved;
	caller->values[arch->sp] = cfa;
	*slot = 0;
	for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
		const struct cfi_rule *rule = &rules->registers[number];
		bool is_vital = number == arch->pc || number == arch->sp;
		bool is_saved = rule->kind == RULE_AT_OFFSET || rule->kind == RULE_AT_EXPRESSION;
		uint64_t result;
		if (rule->kind == RULE_SAME && number != arch->pc)
			continue;
		outcome = apply_rule(arch, rule, regs, memory, &cfa, &result);
		if (outcome != EVALUATED && is_vital)
			return outcome;
		if (outcome != EVALUATED)
			regs_forget(caller, number);
		else if (!is_saved)
			regs_set(caller, number, result);
		else if (!is_vital)
			load_register(arch, memory, result, regs->values[arch->sp], caller, number);
		else if (!stack_read(memory, result, arch->word_bytes, &caller->values[number]))
			return EVALUATION_LACKS_MEMORY;
		else if (number == arch->pc)
			*slot = result;
	}
	return EVALUATED;
}

enum evaluation step_by_row(const struct unwind_table *table, const struct unwind_row *row,
			    const struct stack_memory *memory, const struct unwind_regs *regs,
			    struct unwind_regs *caller, uint64_t *slot)
{
	*caller = *regs;
	if (row->kind == ROW_SIMPLE)
		return step_simply(table->arch, row, memory, caller, slot);
	return step_generally(table->arch, unwind_table_rules(table, row), memory, regs, caller,
			      slot);
}

enum evaluation step_to_any_stack(const struct unwind_arch *arch, const struct stack_memory *memory,
				  const struct unwind_regs *regs, struct unwind_regs *caller,
				  uint64_t *slot)
{
	uint64_t fp = regs->values[arch->fp], caller_fp, pc;
	if (!regs_know(regs, arch->fp) || fp % (uint64_t)arch->word_bytes || !fp)
		return EVALUATION_FAILED;
	*slot = fp + (uint64_t)arch->word_bytes;
	if (!stack_read(memory, fp, arch->word_bytes, &caller_fp) ||
	    !stack_read(memory, *slot, arch->word_bytes, &pc))
		return EVALUATION_LACKS_MEMORY;
	*caller = (struct unwind_regs){0};
	regs_set(caller, arch->pc, pc);
	regs_set(caller, arch->fp, caller_fp);
	regs_set(caller, arch->sp, *slot + (uint64_t)arch->word_bytes);
	return EVALUATED;
}

enum evaluation step_by_frame_pointer(const struct unwind_arch *arch,
				      const struct stack_memory *memory,
				      const struct unwind_regs *regs, struct unwind_regs *caller,
				      uint64_t *slot)
{
	if (regs->values[arch->fp] - regs->values[arch->sp] > MOST_FRAME_POINTER_DISTANCE)
		return EVALUATION_FAILED;
	return step_to_any_stack(arch, memory, regs, caller, slot);
}

enum evaluation step_on_entry(const struct unwind_arch *arch, const struct stack_memory *memory,
			      const struct unwind_regs *regs, struct unwind_regs *caller,
			      uint64_t *slot)
{
	struct unwind_row row = {
		{arch->entry_cfa_offset}, ROW_SIMPLE, arch->sp, {arch->link ? 0 : -1}};
	*caller = *regs;
	return step_simply(arch, &row, memory, caller, slot);
}

void step_settle_sp(const struct unwind_table *table, const struct unwind_row *row,
		    bool may_be_exact, struct unwind_regs *caller)
{
	if (row->kind != ROW_SIMPLE && row->kind != ROW_GENERAL && !row_interrupts(row))
		return;
	const struct unwind_arch *arch = table->arch;
	struct cfi_rule cfa = {RULE_REGISTER, row->cfa_register, row->cfa_offset};
	int64_t fp_offset = row->slots[1] * arch->word_bytes,
		pc_offset = row->slots[0] * arch->word_bytes;
	if (row->kind != ROW_SIMPLE) {
		const struct cfi_rules *rules = unwind_table_rules(table, row);
		cfa = rules->cfa;
		fp_offset = rules->registers[arch->fp].offset;
		pc_offset = rules->registers[arch->pc].offset;
	}
	if (cfa.source != arch->sp)
		return;
	uint64_t sp = caller->values[arch->fp] - (uint64_t)fp_offset - (uint64_t)cfa.offset;
	bool keeps_frame_pointer =
		(uint64_t)pc_offset - (uint64_t)fp_offset == (uint64_t)arch->word_bytes &&
		!row_interrupts(row) && regs_know(caller, arch->fp);
	if (keeps_frame_pointer && sp - caller->values[arch->sp] <= MOST_FRAME_POINTER_DISTANCE)
		caller->values[arch->sp] = sp;
	else if (!may_be_exact)
		regs_forget(caller, arch->sp);
}
