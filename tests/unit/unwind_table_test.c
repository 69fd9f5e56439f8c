// Compares the unwind tables with libdw's reading of the same CFI, at both ends of every row. Each
// side takes one step from the same made-up registers and memory, and must find the same caller.
#include "base/cleanup.h"
#include "base/file.h"
#include "binary/unwind/step.h"
#include "binary/unwind/walk.h"
#include "seeded.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

#define LIBRARIES "/usr/lib/x86_64-linux-gnu/"

static const struct unwind_arch *const arch = &unwind_x86_64;

static bool read_made_up_memory(void *context, uint64_t address, int64_t word_bytes, uint64_t *word)
{
	(void)context, (void)word_bytes;
	*word = hash_u64(address);
	return true;
}

static struct unwind_regs made_up_registers(uint64_t pc)
{
	struct unwind_regs regs = {0};
	for (unsigned i = 0; i < UNWIND_REGISTERS; i++)
		regs_set(&regs, i, i == arch->pc ? pc : (uint64_t)(i + 1) << 32);
	return regs;
}

static uint64_t apply_binary(uint8_t atom, uint64_t left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_shl:
		return left << right;
	default:
		assert_int_equal(atom, DW_OP_ge);
		return (int64_t)left >= (int64_t)right;
	}
}

// The value that libdw's operations describe; `*at` is its address, or 0 if it is not in memory.
static uint64_t evaluate(const Dwarf_Op *ops, size_t count, const struct unwind_regs *regs,
			 uint64_t cfa, uint64_t *at)
{
	uint64_t stack[16] = {0}, *top = stack + 1;
	*at = 0;
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom == DW_OP_stack_value)
			return *top;
		if (op->atom == DW_OP_regx)
			return regs->values[op->number];
		if (op->atom == DW_OP_call_frame_cfa)
			*++top = cfa;
		else if (op->atom == DW_OP_bregx)
			*++top = regs->values[op->number] + op->number2;
		else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
			*++top = regs->values[op->atom - DW_OP_breg0] + op->number;
		else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
			*++top = op->atom - DW_OP_lit0;
		else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
			*++top = op->number;
		else if (op->atom == DW_OP_plus_uconst)
			*top += op->number;
		else if (op->atom == DW_OP_deref)
			*top = hash_u64(*top);
		else if (op->atom == DW_OP_drop)
			top--;
		else if (top--)
			*top = apply_binary(op->atom, top[0], top[1]);
	}
	*at = *top;
	return hash_u64(*top);
}

static void compare_registers(Dwarf_Frame *frame, const struct unwind_regs *regs,
			      const struct unwind_regs *caller)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	uint64_t cfa, at;
	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	evaluate(ops, count, regs, 0, &cfa);
	for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
		if (!(arch->preserved >> number & 1))
			continue;
		assert_int_equal(dwarf_frame_register(frame, (int)number, room, &ops, &count), 0);
		uint64_t expected = regs->values[number];
		if (count) {
			uint64_t value = evaluate(ops, count, regs, cfa, &at);
			// A slot just below the stack pointer has been popped into its register.
			bool was_popped = at && regs->values[arch->sp] - at - 1 < 128;
			expected = was_popped && number != arch->pc ? expected : value;
		} else if (ops && !regs_know(caller, number)) {
			continue; // undefined on both sides
		}
		if (!regs_know(caller, number) || caller->values[number] != expected)
			fail_msg("register %u differs at %#" PRIx64, number,
				 regs->values[arch->pc]);
	}
}

static void compare_at(struct unwind_table *table, Dwarf_Frame *frame, uint64_t address)
{
	struct function_range range;
	struct unwind_row row = unwind_table_find(table, address, &range);
	Dwarf_Op room[3], *ops;
	size_t count;
	bool is_signal;
	dwarf_frame_info(frame, NULL, NULL, &is_signal);
	assert_int_equal(dwarf_frame_register(frame, arch->pc, room, &ops, &count), 0);
	assert_true(range.has_rules);
	assert_int_equal(row.kind == ROW_ROOT, ops && !count);
	if (row.kind == ROW_ROOT)
		return;
	assert_int_equal(row.kind == ROW_SIGNAL, is_signal);
	struct unwind_regs regs = made_up_registers(address), caller;
	struct stack_memory memory = {.read_beyond = read_made_up_memory};
	uint64_t slot;
	assert_int_equal(step_by_row(table, &row, &memory, &regs, &caller, &slot), EVALUATED);
	compare_registers(frame, &regs, &caller);
}

static size_t compare_section(struct unwind_table *table, Dwarf_CFI *cfi, const char *name)
{
	struct elf_range section = elf_image_section(table->frames.image, name);
	size_t rows = 0;
	for (uint64_t address = section.address; address < section.address + section.size;) {
		scoped_free Dwarf_Frame *frame = NULL;
		if (dwarf_cfi_addrframe(cfi, address, &frame)) {
			struct function_range range;
			unwind_table_find(table, address++, &range);
			assert_false(range.has_rules);
			continue;
		}
		Dwarf_Addr end;
		dwarf_frame_info(frame, NULL, &end, NULL);
		compare_at(table, frame, address);
		compare_at(table, frame, end - 1);
		address = end;
		rows++;
	}
	return rows;
}

static int open_or_skip(const char *path)
{
	int fd = open_regular(path);
	if (fd < 0) {
		print_message("%s is not installed\n", path);
		skip();
	}
	return fd;
}

static void compare_file(const char *path, bool use_linker_index)
{
	scoped_fd int fd = open_or_skip(path);
	scoped(elf_image) struct elf_image image;
	scoped(unwind_table) struct unwind_table table;
	elf_image_init_file(&image, fd);
	if (!use_linker_index)
		image.eh_frame_hdr.size = 0;
	unwind_table_init(&table, arch, &image);
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	assert_non_null(cfi);
	size_t rows = compare_section(&table, cfi, ".text") + compare_section(&table, cfi, ".plt") +
		      compare_section(&table, cfi, ".plt.got") +
		      compare_section(&table, cfi, "__libc_freeres_fn");
	print_message("%zu rows of %s agree\n", rows, path_basename(path));
	assert_int_equal(rows, table.rows.count);
	dwarf_cfi_end(cfi);
	elf_end(elf);
}

static void test_tables_agree_with_libdw(void **state)
{
	compare_file(*state, true);
}

static void test_tables_agree_without_the_linkers_index(void **state)
{
	compare_file(*state, false);
}

static void step_everywhere(struct bytes file, uint64_t *seed, size_t *steps)
{
	scoped(elf_image) struct elf_image image;
	scoped(unwind_table) struct unwind_table table;
	elf_image_init_memory(&image, file);
	unwind_table_init(&table, arch, &image);
	for (int i = 0; i < 300; i++) {
		uint64_t address = seeded_below(seed, file.size), slot;
		struct function_range range;
		struct unwind_row row = unwind_table_find(&table, address, &range);
		struct unwind_regs regs = made_up_registers(address), caller;
		struct stack_memory memory = {.read_beyond = read_made_up_memory};
		if (range.has_rules)
			assert_in_range(address, range.start, range.end - 1);
		if (row.kind >= ROW_SIMPLE)
			*steps += step_by_row(&table, &row, &memory, &regs, &caller, &slot) ==
				  EVALUATED;
		if (i % 50 == 0)
			call_can_reach(&table, address, NULL);
	}
}

static void test_damaged_tables_are_survived(void **state)
{
	scoped_fd int fd = open_or_skip(*state);
	scoped(buffer) struct buffer whole = {0};
	scoped(elf_image) struct elf_image image;
	assert_int_equal(read_to_end(fd, SIZE_MAX, &whole), 0);
	elf_image_init_file(&image, fd);
	struct elf_range rules = elf_image_section(&image, ".eh_frame");
	uint64_t first = image.eh_frame_hdr.address, span = rules.address + rules.size - first;
	uint64_t seed = 1;
	size_t steps = 0;
	for (int round = 0; round < 200; round++) {
		scoped_free uint8_t *copy = xmemdup(whole.data, whole.size);
		for (int i = 0; i < round; i++)
			copy[first + seeded_below(&seed, span)] = (uint8_t)seeded_below(&seed, 256);
		if (round % 4 == 3)
			copy[seeded_below(&seed, 1024)] = (uint8_t)seeded_below(&seed, 256);
		step_everywhere((struct bytes){copy, whole.size}, &seed, &steps);
	}
	assert_true(steps > 10000);
}

int main(void)
{
	char libc[] = LIBRARIES "libc.so.6", libstdcxx[] = LIBRARIES "libstdc++.so.6";
	char loader[] = LIBRARIES "ld-linux-x86-64.so.2";
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(test_tables_agree_with_libdw, libc),
		cmocka_unit_test_prestate(test_tables_agree_with_libdw, libstdcxx),
		cmocka_unit_test_prestate(test_tables_agree_with_libdw, loader),
		cmocka_unit_test_prestate(test_tables_agree_without_the_linkers_index, libstdcxx),
		cmocka_unit_test_prestate(test_damaged_tables_are_survived, loader),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
