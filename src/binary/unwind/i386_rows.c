// 32-bit x86 code whose rules are missing or wrong.
#include "binary/unwind/i386.h"

#include "base/cleanup.h"

enum {
	MOST_PUSHING_BYTES = 32 << 10,
	NEARBY_BYTES = 8,
	// The kernel's frame has the signal's number before the registers. For a handler that takes
	// a siginfo_t, it also has that, two pointers and the start of a ucontext_t.
	NUMBER_BYTES = 4,
	RT_FRAME_BYTES = 160,
};

// "mov $NUMBER, %eax; int $0x80". The first comes after a "pop %eax".
static const uint8_t sigreturn_code[] = {0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80};
static const uint8_t rt_sigreturn_code[] = {0xb8, 173, 0, 0, 0, 0xcd, 0x80};
// Where the function of a makecontext() returns to: "lea (%esp,%ebx,4), %esp".
static const uint8_t fiber_end_code[] = {0x8d, 0x24, 0x9c};
static const uint8_t system_call_code[] = {0xcd, 0x80};

// How far into this code the middle of `nearby` is, up to its very end; or -1.
static int position_in(const uint8_t nearby[2 * NEARBY_BYTES], const uint8_t *code, int size)
{
	for (int at = 0; at <= size; at++) {
		if (memcmp(nearby + NEARBY_BYTES - at, code, (size_t)size) == 0)
			return at;
	}
	return -1;
}

static struct unwind_row signal_row(struct unwind_table *table, int64_t context_offset)
{
	// In a struct sigcontext.
	static const uint8_t offsets[] = {
		[EDI] = 16, [ESI] = 20, [EBP] = 24, [ESP] = 28, [EBX] = 32,
		[EDX] = 36, [ECX] = 40, [EAX] = 44, [EIP] = 56};
	struct cfi_rules rules = {{RULE_REGISTER, ESP, context_offset}};
	for (size_t i = 0; i <= EIP; i++)
		rules.registers[i] = (struct cfi_rule){RULE_AT_OFFSET, .offset = offsets[i]};
	return unwind_table_compile(table, &rules, EIP, true);
}

// The rules of clone() end just before its system call, since they do not hold in the child.
static struct unwind_row row_before(struct unwind_table *table, uint64_t address)
{
	struct function_range range;
	struct unwind_row row = unwind_table_find(table, address - 1, &range);
	return range.has_rules && range.end == address ? row
						       : (struct unwind_row){.kind = ROW_NONE};
}

void i386_amend_row(struct unwind_table *table, uint64_t pc, bool is_return, struct unwind_row *row)
{
	uint8_t nearby[2 * NEARBY_BYTES];
	if (!elf_image_read(table->frames.image, pc - NEARBY_BYTES, nearby, sizeof(nearby)))
		return;
	// musl's trampolines have no rules, and those of some kernels start a byte too late for a
	// return address. During the system call the pc is past the end, where the next may start.
	int plain = position_in(nearby, sigreturn_code, sizeof(sigreturn_code));
	int rt = position_in(nearby, rt_sigreturn_code, sizeof(rt_sigreturn_code));
	if (is_return ? rt == 0 : rt >= 0 && plain != 0)
		*row = signal_row(table, RT_FRAME_BYTES);
	else if (is_return ? plain == 0 : plain >= 0)
		*row = signal_row(table, plain ? 0 : NUMBER_BYTES);
	else if (is_return && row->kind == ROW_NONE &&
		 position_in(nearby, fiber_end_code, sizeof(fiber_end_code)) == 0)
		row->kind = ROW_ROOT;
	else if (!is_return && row->kind == ROW_NONE &&
		 position_in(nearby, system_call_code, sizeof(system_call_code)) ==
			 sizeof(system_call_code))
		*row = row_before(table, pc - sizeof(system_call_code));
}

// The CFA's distance from the stack pointer. False if the row finds it in another way.
static bool find_depth(const struct unwind_table *table, const struct unwind_row *row,
		       int64_t *depth)
{
	struct cfi_rule cfa = {RULE_REGISTER, row->cfa_register, row->cfa_offset};
	if (row->kind == ROW_GENERAL)
		cfa = unwind_table_rules(table, row)->cfa;
	*depth = cfa.offset;
	return (row->kind == ROW_SIMPLE || row->kind == ROW_GENERAL) && cfa.kind == RULE_REGISTER &&
	       cfa.source == ESP;
}

// Any bytes that could be a "sub $N, %esp" count as one.
static bool only_pushes(const struct pc_site *site)
{
	static const uint8_t subtract_byte[] = {0x83, 0xec}, subtract[] = {0x81, 0xec};
	uint64_t size = site->range.end - site->range.start;
	if (size > MOST_PUSHING_BYTES)
		return false;
	scoped_free uint8_t *code = xmalloc(size);
	return elf_image_read(site->table->frames.image, site->range.start, code, size) &&
	       !memmem(code, size, subtract_byte, sizeof(subtract_byte)) &&
	       !memmem(code, size, subtract, sizeof(subtract));
}

bool i386_may_miscount_pushes(const struct pc_site *site, enum walk_end end)
{
	int64_t depth;
	return site->table && site->table->arch == &unwind_i386 &&
	       find_depth(site->table, &site->row, &depth) &&
	       (end == WALK_BAD_FRAME || end == WALK_ROOT ||
		depth < unwind_i386.entry_cfa_offset) &&
	       only_pushes(site);
}

enum evaluation i386_step_over_pushes(const struct walk *walk, const struct stack_memory *memory,
				      unsigned pushes, struct unwind_regs *caller, uint64_t *slot)
{
	const struct unwind_row *row = &walk->site.row;
	bool saves_fp = row->kind == ROW_SIMPLE
				? row->slots[1] != 0
				: unwind_table_rules(walk->site.table, row)->registers[EBP].kind !=
					  RULE_SAME;
	struct unwind_regs popped = {0};
	regs_set(&popped, EIP, walk->regs.values[EIP]);
	regs_set(&popped, ESP, walk->regs.values[ESP] + pushes * sizeof(uint32_t));
	if (!saves_fp && regs_know(&walk->regs, EBP))
		regs_set(&popped, EBP, walk->regs.values[EBP]);
	return step_on_entry(&unwind_i386, memory, &popped, caller, slot);
}

// gcc's main() aligns the stack and then pushes a copy of its return address. It keeps the true
// stack pointer among the registers that it saves.
void i386_undo_realignment(const struct stack_memory *memory, struct unwind_regs *caller)
{
	enum { WORD = sizeof(uint32_t), MOST_SAVED = 4, LEAST_ALIGNMENT = 16, MOST_ALIGNMENT = 64 };
	uint64_t sp = caller->values[ESP], fp = sp - 2 * (uint64_t)WORD, kept, pc;
	for (uint64_t i = 1; i <= MOST_SAVED && sp % LEAST_ALIGNMENT == 0; i++) {
		if (stack_read(memory, fp - i * WORD, WORD, &kept) &&
		    kept - sp - 1 < MOST_ALIGNMENT && stack_read(memory, kept - WORD, WORD, &pc) &&
		    pc == caller->values[EIP])
			caller->values[ESP] = kept;
	}
}
