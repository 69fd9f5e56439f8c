// musl returns from a signal handler through two instructions that have no rules.
#include "binary/unwind/x86_signal.h"

#include "base/macros.h"

// "mov $15, %rax; syscall"
static const uint8_t trampoline[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};

enum { SYSCALL_BYTES = 2, SAVED_REGISTERS_OFFSET = 40 }; // in the kernel's struct ucontext

static bool is_trampoline(const struct unwind_table *table, uint64_t start)
{
	uint8_t code[sizeof(trampoline)];
	return elf_image_read(table->frames.image, start, code, sizeof(code)) &&
	       memcmp(code, trampoline, sizeof(code)) == 0;
}

void x86_amend_row(struct unwind_table *table, uint64_t pc, bool is_return, struct unwind_row *row)
{
	// The order of struct sigcontext, in DWARF's numbers.
	static const uint8_t saved[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
	// During its system call, the pc is just past its end.
	uint64_t end_to_start = pc - sizeof(trampoline);
	if (row->kind != ROW_NONE ||
	    !(is_trampoline(table, pc) ||
	      (!is_return && (is_trampoline(table, end_to_start + SYSCALL_BYTES) ||
			      is_trampoline(table, end_to_start)))))
		return;
	const struct unwind_arch *arch = table->arch;
	struct cfi_rules rules = {{RULE_REGISTER, arch->sp, SAVED_REGISTERS_OFFSET}};
	for (size_t i = 0; i < COUNT_OF(saved); i++)
		rules.registers[saved[i]] =
			(struct cfi_rule){RULE_AT_OFFSET, .offset = (int64_t)i * arch->word_bytes};
	*row = unwind_table_compile(table, &rules, arch->pc, true);
}
