// Reads from the code the rules that aarch64 files lack. The kernel's signal trampoline has none,
// and LLVM before version 15 describes neither epilogues nor the inside of prologues.
#include "binary/unwind/aarch64.h"

#include "base/macros.h"

#define MOV_X8_SIGRETURN UINT32_C(0xd2801168)

enum {
	// In the kernel's struct rt_sigframe: x0 to x30, sp and pc, after the signal's information.
	SAVED_REGISTERS_OFFSET = 312,
	MOST_EDGE_INSTRUCTIONS = 14,
	PROLOGUE_INSTRUCTIONS = 64,
	NO_REGISTER = UNWIND_REGISTERS,
};

// An instruction that prologues or epilogues are made of.
struct stack_move {
	bool is_load, is_store;
	unsigned registers[2]; // general ones, in consecutive words
	int64_t offset;	       // of those words, from the stack pointer before it runs
	int64_t sp_change;
};

static uint32_t word_at(const struct unwind_table *table, uint64_t address)
{
	uint32_t word = 0;
	return elf_image_read(table->frames.image, address, &word, sizeof(word)) ? le32toh(word)
										 : 0;
}

static bool decode_transfer(uint32_t word, struct stack_move *move)
{
	bool is_pair = (word & 0x3a000000) == 0x28000000, is_vector = a64_bits(word, 26, 26);
	bool moves_before = false, moves_after = false;
	int64_t distance;
	if (is_pair && word >> 30 == (is_vector ? 1U : 2U)) {
		distance = a64_signed_bits(word, 21, 15) * A64_WORD_BYTES;
		moves_after = a64_bits(word, 24, 23) == 1;
		moves_before = a64_bits(word, 24, 23) == 3;
	} else if ((word & 0xfb800000) == 0xf9000000) { // LDR, STR
		distance = a64_bits(word, 21, 10) * A64_WORD_BYTES;
	} else if ((word & 0xfba00400) == 0xf8000400) { // the same, moving the base
		distance = a64_signed_bits(word, 20, 12);
		moves_before = a64_bits(word, 11, 11);
		moves_after = !moves_before;
	} else {
		return false;
	}
	bool is_load = a64_bits(word, 22, 22);
	*move = (struct stack_move){is_load,
				    !is_load,
				    {is_vector ? NO_REGISTER : a64_rd(word),
				     is_vector || !is_pair ? NO_REGISTER : a64_bits(word, 14, 10)},
				    moves_after ? 0 : distance,
				    moves_before || moves_after ? distance : 0};
	return true;
}

// Compilers mix these into prologues and epilogues.
static bool only_computes(uint32_t word)
{
	return ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0e000000 ||
		(word & 0x0e000000) == 0x0a000000) &&
	       a64_rd(word) < A64_FP;
}

static bool decode_move(uint32_t word, struct stack_move *move)
{
	*move = (struct stack_move){.registers = {NO_REGISTER, NO_REGISTER}};
	if (a64_is_hint(word) || only_computes(word))
		return true;
	if (a64_rn(word) != A64_SP)
		return false;
	if ((word & 0xbf800000) != 0x91000000) // ADD, SUB
		return decode_transfer(word, move);
	if (a64_rd(word) == A64_SP)
		move->sp_change =
			(a64_bits(word, 30, 30) ? -1 : 1) * (int64_t)a64_added_constant(word);
	return a64_rd(word) == A64_SP || a64_rd(word) == A64_FP;
}

// `sp` is the stack pointer before the move, as an offset from its present value.
static void note_slots(struct cfi_rules *rules, const struct stack_move *move, int64_t sp)
{
	for (size_t i = 0; i < COUNT_OF(move->registers); i++) {
		if (move->registers[i] < A64_SP)
			rules->registers[move->registers[i]] = (struct cfi_rule){
				RULE_AT_OFFSET,
				.offset = sp + move->offset + (int64_t)i * A64_WORD_BYTES};
	}
}

// Takes rules whose slots are noted from the stack pointer.
static struct unwind_row row_of_frame(struct unwind_table *table, struct cfi_rules *rules,
				      int64_t frame_bytes)
{
	rules->cfa = (struct cfi_rule){RULE_REGISTER, A64_SP, frame_bytes};
	for (size_t i = 0; i < A64_SP; i++) {
		if (rules->registers[i].kind == RULE_AT_OFFSET)
			rules->registers[i].offset -= frame_bytes;
	}
	return unwind_table_compile(table, rules, A64_LR, false);
}

// A return, or a jump straight after the release of the frame.
static bool leaves_function(struct unwind_table *table, uint32_t word, uint64_t pc)
{
	uint64_t target = 0;
	enum a64_transfer transfer = a64_transfer_of(word, pc, &target);
	struct stack_move before;
	if (transfer != A64_JUMP && transfer != A64_JUMP_TO_REGISTER)
		return transfer == A64_RETURN && a64_rn(word) >= A64_LR;
	if (!decode_move(word_at(table, pc - A64_BYTES), &before) || before.sp_change <= 0)
		return false;
	if (transfer == A64_JUMP_TO_REGISTER)
		return before.is_load;
	struct function_range function;
	unwind_table_find(table, pc, &function);
	return target <= function.start || target >= function.end;
}

// If nothing but the taking down of the frame is left to do, that tells where everything is.
static void amend_epilogue(struct unwind_table *table, uint64_t pc, struct unwind_row *row)
{
	struct cfi_rules rules = {0};
	int64_t sp = 0;
	for (size_t i = 0; i < MOST_EDGE_INSTRUCTIONS; i++, pc += A64_BYTES) {
		uint32_t word = word_at(table, pc);
		struct stack_move move;
		if (leaves_function(table, word, pc)) {
			*row = row_of_frame(table, &rules, sp);
			return;
		}
		if (!decode_move(word, &move) || move.is_store || move.sp_change < 0)
			return;
		note_slots(&rules, &move, sp);
		sp += move.sp_change;
	}
}

// For a row that claims that there is no frame yet.
static void amend_prologue(struct unwind_table *table, uint64_t pc, struct unwind_row *row)
{
	struct cfi_rules rules = {0};
	struct stack_move move;
	int64_t sp = 0;
	for (size_t i = 1; i <= MOST_EDGE_INSTRUCTIONS; i++) {
		if (!decode_move(word_at(table, pc - i * A64_BYTES), &move) || move.is_load ||
		    move.sp_change > 0)
			break;
		sp -= move.sp_change;
		note_slots(&rules, &move, sp);
	}
	if (sp)
		*row = row_of_frame(table, &rules, sp);
}

static bool is_in_signal_trampoline(const struct unwind_table *table, uint64_t pc)
{
	uint32_t word = word_at(table, pc);
	return word == MOV_X8_SIGRETURN
		       ? word_at(table, pc + A64_BYTES) == A64_SVC_0
		       : word == A64_SVC_0 && word_at(table, pc - A64_BYTES) == MOV_X8_SIGRETURN;
}

static struct unwind_row signal_row(struct unwind_table *table)
{
	struct cfi_rules rules = {{RULE_REGISTER, A64_SP, SAVED_REGISTERS_OFFSET}};
	for (int64_t i = 0; i <= A64_PC; i++)
		rules.registers[i] =
			(struct cfi_rule){RULE_AT_OFFSET, .offset = i * A64_WORD_BYTES};
	return unwind_table_compile(table, &rules, A64_PC, true);
}

void aarch64_amend_row(struct unwind_table *table, uint64_t pc, bool is_return,
		       struct unwind_row *row)
{
	// During its system call, the pc is just past its end.
	if (is_in_signal_trampoline(table, pc) ||
	    (!is_return && row->kind == ROW_NONE &&
	     is_in_signal_trampoline(table, pc - A64_BYTES))) {
		*row = signal_row(table);
		return;
	}
	// The rule that says so starts one instruction late.
	if (pc == table->frames.image->entry && !is_return)
		row->kind = ROW_ROOT;
	if (is_return || (row->kind != ROW_SIMPLE && row->kind != ROW_GENERAL))
		return;
	if (row->kind == ROW_SIMPLE && row->cfa_register == A64_SP && !row->cfa_offset)
		amend_prologue(table, pc, row);
	else
		amend_epilogue(table, pc, row);
}

bool aarch64_sets_frame_pointer(const struct unwind_table *table, uint64_t start, uint64_t end)
{
	uint32_t words[PROLOGUE_INSTRUCTIONS] = {0};
	elf_image_read(table->frames.image, start, words, MIN(end - start, sizeof(words)));
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if ((le32toh(words[i]) & 0xffc003ff) == 0x910003fd) // "add x29, sp, #n"
			return true;
	}
	return false;
}
