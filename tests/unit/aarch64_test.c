// What is read from aarch64 code, against the assembler's words and the compiler's unwind rules.
#include "base/cleanup.h"
#include "base/file.h"
#include "binary/isa/listing.h"
#include "binary/unwind/aarch64.h"
#include "binary/unwind/step.h"

#include <inttypes.h>
#include <setjmp.h>

#include <cmocka.h>

#define LIBRARIES "/usr/aarch64-linux-gnu/lib/"

enum { ADDRESS = 0x1000 };

static struct instruction decode(uint32_t word)
{
	return isa_decode(isa_named("aarch64"), ADDRESS,
			  (struct bytes){(const uint8_t *)&word, sizeof(word)});
}

static void instructions_are_told_apart(void **state)
{
	(void)state;
	static const struct {
		uint32_t word;
		uint8_t flow, operation, vector_bytes;
		uint64_t target;
	} examples[] = {
		{0x17fffffe, FLOW_JUMP, OPERATION_OTHER, 0, ADDRESS - 8},    // b .-8
		{0x94000010, FLOW_CALL, OPERATION_OTHER, 0, ADDRESS + 64},   // bl .+64
		{0x54ffffe1, FLOW_BRANCH, OPERATION_OTHER, 0, ADDRESS - 4},  // b.ne .-4
		{0xb4000043, FLOW_BRANCH, OPERATION_OTHER, 0, ADDRESS + 8},  // cbz x3, .+8
		{0xb747ff83, FLOW_BRANCH, OPERATION_OTHER, 0, ADDRESS - 16}, // tbnz x3, 40, .-16
		{0xd71f0822, FLOW_JUMP_COMPUTED},			     // braa x1, x2
		{0xd63f083f, FLOW_CALL_COMPUTED},			     // blraaz x1
		{0xd65f0fff, FLOW_RETURN},				     // retab
		{0xd4207d00, FLOW_TRAP},				     // brk 1000
		{0xd503249f, FLOW_PADDING},				     // bti j
		{0xd503233f, FLOW_NEXT},				     // paciasp
		{0xb8200041, FLOW_NEXT},				     // ldadd w0, w1, [x2]
		{0x1f420c20, FLOW_NEXT, OPERATION_SCALAR_FLOAT},	     // fmadd d0, d1, d2, d3
		{0x1e21c020, FLOW_NEXT, OPERATION_SCALAR_FLOAT},	     // fsqrt s0, s1
		{0x9e670020, FLOW_NEXT},				     // fmov d0, x1
		{0x1e614020, FLOW_NEXT},				     // fneg d0, d1
		{0xfd400020, FLOW_NEXT},				     // ldr d0, [x1]
		{0x0e205800, FLOW_NEXT},				     // cnt v0.8b, v0.8b
		{0x4e040c20, FLOW_NEXT},				     // dup v0.4s, w1
		{0x4f821020, FLOW_NEXT, OPERATION_VECTOR, 16},	    // fmla v0.4s, v1.4s, v2.s[0]
		{0x0ea28420, FLOW_NEXT, OPERATION_VECTOR, 8},	    // add v0.2s, v1.2s, v2.2s
		{0x4e421420, FLOW_NEXT, OPERATION_VECTOR, 16},	    // fadd v0.8h, v1.8h, v2.8h
		{0x4e829420, FLOW_NEXT, OPERATION_VECTOR, 16},	    // sdot v0.4s, v1.16b, v2.16b
		{0x4ea11c20, FLOW_NEXT, OPERATION_VECTOR_BITS, 16}, // mov v0.16b, v1.16b
		{0x3ce26820, FLOW_NEXT, OPERATION_VECTOR_BITS, 16}, // ldr q0, [x1, x2]
		{0xac810400, FLOW_NEXT, OPERATION_VECTOR_BITS, 16}, // stp q0, q1, [x0], 32
		{0x65a20020, FLOW_NEXT, OPERATION_VECTOR,
		 VECTOR_SCALABLE}, // fmla z0.s, p0/m, z1.s, z2.s
		{0xa540a000, FLOW_NEXT, OPERATION_VECTOR_BITS,
		 VECTOR_SCALABLE},	 // ld1w z0.s, p0/z, [x0]
		{0x25a10c00, FLOW_NEXT}, // whilelo p0.s, w0, w1
		{0x04b0e3e0, FLOW_NEXT}, // incw x0
	};
	for (size_t i = 0; i < sizeof(examples) / sizeof(*examples); i++) {
		struct instruction found = decode(examples[i].word);
		if (found.flow != examples[i].flow || found.operation != examples[i].operation ||
		    found.vector_bytes != examples[i].vector_bytes ||
		    found.target != examples[i].target)
			fail_msg("%08x is misread", examples[i].word);
	}
}

static void assert_text(uint64_t address, uint32_t word, size_t size, const char *expected)
{
	scoped(buffer) struct buffer text = {0};
	isa_format(isa_named("aarch64"), address, (struct bytes){(const uint8_t *)&word, size},
		   &text);
	assert_string_equal(buffer_text(&text), expected);
}

static void any_bytes_have_a_text(void **state)
{
	(void)state;
	assert_text(ADDRESS, 0x8b020020, 4, "add x0, x1, x2");
	assert_text(ADDRESS, 0xd503233f, 4, "paciasp");
	assert_text(ADDRESS, 0xffffffff, 4, ".inst 0xffffffff");
	assert_text(ADDRESS, 0x8b020020, 3, "(bad)");
	assert_text(ADDRESS + 1, 0x8b020020, 4, "(bad)");
}

static struct bytes switch_code;

static struct bytes switch_bytes_at(const struct binary *binary, uint64_t address)
{
	(void)binary;
	return (struct bytes){switch_code.data + address, switch_code.size - address};
}

// The code starts at address 0, and runs straight to its jump.
static void assert_table(const uint32_t *words, size_t size, struct jump_table expected)
{
	switch_code = (struct bytes){(const uint8_t *)words, size};
	struct code_image image = {&isa_aarch64, .bytes_at = switch_bytes_at};
	scoped(listing) struct listing listing = {&image};
	listing_add_part(&listing, (struct address_range){0, size});
	const uint32_t came_from[] = {NO_INSTRUCTION, 0, 1, 2, 3, 4, 5, 6, 7};
	struct jump_table found;
	assert_true(isa_aarch64.find_table(&(struct trail){&listing, came_from},
					   (uint32_t)listing.instructions.count - 1, &found));
	assert_int_equal(found.address, expected.address);
	assert_int_equal(found.base, expected.base);
	assert_int_equal(found.entry_bytes, expected.entry_bytes);
	assert_int_equal(found.count, expected.count);
	assert_int_equal(found.is_unsigned, expected.is_unsigned);
	assert_int_equal(found.shift, expected.shift);
}

static void jump_tables_are_found(void **state)
{
	(void)state;
	static const uint32_t from_gcc[] = {
		0x10000804, // adr x4, .+0x100
		0x91008084, // add x4, x4, 0x20
		0x7100241f, // cmp w0, 9
		0xaa0603e5, // mov x5, x6
		0x54000208, // b.hi .+64
		0x38604881, // ldrb w1, [x4, w0, uxtw]
		0x10000062, // adr x2, .+12
		0x8b218841, // add x1, x2, w1, sxtb 2
		0xd61f0020, // br x1
	};
	assert_table(from_gcc, sizeof(from_gcc), (struct jump_table){0x120, 36, 1, 10, false, 2});
	static const uint32_t from_clang[] = {
		0x10000909, // adr x9, .+0x120
		0xf104b11f, // cmp x8, 300
		0x54000208, // b.hi .+64
		0x1000008a, // adr x10, .+16
		0x7868792b, // ldrh w11, [x9, x8, lsl 1]
		0x8b0b094a, // add x10, x10, x11, lsl 2
		0xd61f0140, // br x10
	};
	assert_table(from_clang, sizeof(from_clang),
		     (struct jump_table){0x120, 28, 2, 301, true, 2});
	static const uint32_t computed_goto[] = {
		0x10000902, // adr x2, .+0x120
		0xaa0203e3, // mov x3, x2
		0xf8607861, // ldr x1, [x3, x0, lsl 3]
		0xd61f0020, // br x1
	};
	assert_table(computed_goto, sizeof(computed_goto),
		     (struct jump_table){0x120, 0, 8, 0, true});
}

static bool read_made_up_memory(void *context, uint64_t address, int64_t word_bytes, uint64_t *word)
{
	(void)context, (void)word_bytes;
	*word = hash_u64(address);
	return true;
}

static bool give_one_caller(const struct unwind_table *table, const struct unwind_row rows[2])
{
	struct unwind_regs regs = {0}, callers[2];
	for (unsigned i = 0; i < UNWIND_REGISTERS; i++)
		regs_set(&regs, i, (uint64_t)(i + 1) << 32);
	struct stack_memory memory = {.read_beyond = read_made_up_memory};
	uint64_t slots[2];
	for (size_t i = 0; i < 2; i++)
		assert_int_equal(
			step_by_row(table, &rows[i], &memory, &regs, &callers[i], &slots[i]),
			EVALUATED);
	// A return address that was just saved or loaded is in both places.
	return callers[0].values[A64_SP] == callers[1].values[A64_SP] &&
	       (slots[0] == slots[1] || !slots[0] || !slots[1]);
}

// gcc describes every instruction, so reading the code must change nothing.
static void edges_agree_with_the_rules_of(void **state)
{
	scoped_fd int fd = open_regular(*state);
	if (fd < 0) {
		print_message("%s is not installed\n", (char *)*state);
		skip();
	}
	scoped(elf_image) struct elf_image image = {0};
	elf_image_init_file(&image, fd);
	scoped(unwind_table) struct unwind_table table;
	unwind_table_init(&table, &unwind_aarch64, &image);
	size_t compared = 0;
	struct fde fde;
	for (size_t i = 0; eh_frame_get(&table.frames, i, &fde); i += 2) {
		for (uint64_t pc = fde.start; pc < fde.end; pc += A64_BYTES) {
			struct function_range range;
			struct unwind_row rows[2];
			rows[0] = rows[1] = unwind_table_find(&table, pc, &range);
			// Made-up registers cannot make the frame and stack pointers agree.
			if (rows[0].kind != ROW_SIMPLE || rows[0].cfa_register != A64_SP)
				continue;
			aarch64_amend_row(&table, pc, false, &rows[1]);
			compared++;
			if (rows[1].kind != ROW_ROOT && !give_one_caller(&table, rows))
				fail_msg("the callers differ at %" PRIx64, pc);
		}
	}
	assert_true(compared > 50000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(instructions_are_told_apart),
		cmocka_unit_test(jump_tables_are_found),
		cmocka_unit_test(any_bytes_have_a_text),
		cmocka_unit_test_prestate(edges_agree_with_the_rules_of, LIBRARIES "libc.so.6"),
		cmocka_unit_test_prestate(edges_agree_with_the_rules_of,
					  LIBRARIES "libstdc++.so.6"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
