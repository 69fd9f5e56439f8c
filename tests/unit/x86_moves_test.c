// Compares the decoder that unwinding uses with Zydis, on real code and on random bytes.
#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "binary/elf/image.h"
#include "binary/isa/x86.h"
#include "binary/isa/x86_moves.h"
#include "seeded.h"

#include <setjmp.h>

#include <cmocka.h>

enum { LONGEST = 15, ADDRESS = 0x1000, RSP_BIT = 1 << X86_RSP };

static unsigned written_by_zydis(const ZydisDecodedInstruction *info,
				 const ZydisDecodedOperand *operands)
{
	static const uint8_t dwarf_numbers[] = {0, 2, 1,  3,  7,  6,  4,  5,
						8, 9, 10, 11, 12, 13, 14, 15};
	unsigned written = 0;
	for (const ZydisDecodedOperand *each = operands; each < operands + info->operand_count;
	     each++) {
		if (each->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(each->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		unsigned id = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
							       each->reg.value) -
			      ZYDIS_REGISTER_RAX;
		written |= id < COUNT_OF(dwarf_numbers) ? 1U << dwarf_numbers[id] : 0;
	}
	return written;
}

// What ordinary functions do not have: the system's instructions, transactions, enclaves, and those
// of Xeon Phi and VIA.
static bool is_exotic(const ZydisDecodedInstruction *info)
{
	static const ZydisMnemonic others[] = {
		ZYDIS_MNEMONIC_IRET,	 ZYDIS_MNEMONIC_IRETD,	ZYDIS_MNEMONIC_IRETQ,
		ZYDIS_MNEMONIC_SYSENTER, ZYDIS_MNEMONIC_SLDT,	ZYDIS_MNEMONIC_STR,
		ZYDIS_MNEMONIC_SMSW,	 ZYDIS_MNEMONIC_XBEGIN, ZYDIS_MNEMONIC_XABORT,
		ZYDIS_MNEMONIC_ENCLU,	 ZYDIS_MNEMONIC_ENCLV};
	for (size_t i = 0; i < COUNT_OF(others); i++) {
		if (info->mnemonic == others[i])
			return true;
	}
	return info->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	       info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	       info->meta.isa_ext == ZYDIS_ISA_EXT_KNC ||
	       info->meta.isa_ext == ZYDIS_ISA_EXT_KNCE ||
	       info->meta.isa_ext == ZYDIS_ISA_EXT_KNCV ||
	       info->meta.category == ZYDIS_CATEGORY_PADLOCK;
}

// Gives the size, or 0 if there is no instruction to compare.
static size_t compare(struct bytes code)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	struct x86_moves ours = x86_moves_of(ADDRESS, code);
	assert_in_range(ours.size, 1, MIN(code.size, (size_t)LONGEST));
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeFull(&decoder, code.data, code.size, &info, operands)) ||
	    is_exotic(&info))
		return 0;
	struct instruction theirs = isa_decode(&isa_x86_64, ADDRESS, code);
	unsigned written = ours.spoiled, expected = written_by_zydis(&info, operands);
	for (size_t i = 0; i < COUNT_OF(ours.moves); i++)
		written |= ours.moves[i].kind == MOVE_STORE
				   ? 0
				   : (ours.moves[i].kind != MOVE_NONE) << ours.moves[i].to;
	bool goes_on = ours.flow <= FLOW_BRANCH;
	// Padding is only a hint, and INT3 is padding that never runs.
	bool is_same_flow = ours.flow == theirs.flow ||
			    (theirs.flow <= FLOW_PADDING && ours.flow <= FLOW_PADDING) ||
			    info.mnemonic == ZYDIS_MNEMONIC_INT3;
	// To take a register for changed only loses a rule, unless it is the stack pointer.
	if (ours.size != info.length || !is_same_flow || ours.target != theirs.target ||
	    (goes_on && ((expected & ~written) || ((expected ^ written) & RSP_BIT)))) {
		for (size_t i = 0; i < info.length; i++)
			print_error("%02x ", code.data[i]);
		fail_msg("%s is decoded otherwise", ZydisMnemonicGetString(info.mnemonic));
	}
	return info.length;
}

static void test_real_code(void **state)
{
	scoped_fd int fd = open_regular(*state);
	if (fd < 0) {
		print_message("%s is not installed\n", (const char *)*state);
		skip();
	}
	scoped(elf_image) struct elf_image image;
	elf_image_init_file(&image, fd);
	struct elf_range text = elf_image_section(&image, ".text");
	scoped_free uint8_t *code = xmalloc(text.size);
	assert_true(elf_image_read(&image, text.address, code, text.size));
	size_t compared = 0;
	for (size_t at = 0; at < text.size;) {
		size_t size = compare((struct bytes){code + at, text.size - at});
		compared += size > 0;
		at += size ?: 1;
	}
	assert_true(compared > 100000);
}

static void test_random_bytes(void **state)
{
	(void)state;
	static const uint8_t leads[] = {0x0f, 0x0f, 0x38, 0x3a, 0x48, 0x41,
					0x66, 0xf2, 0xf3, 0xc4, 0xc5, 0x62};
	uint64_t seed = 1;
	size_t compared = 0;
	for (int round = 0; round < 300000; round++) {
		uint8_t code[LONGEST];
		size_t led = seeded_below(&seed, 4);
		for (size_t i = 0; i < sizeof(code); i++)
			code[i] = i < led ? leads[seeded_below(&seed, sizeof(leads))]
					  : (uint8_t)seeded_below(&seed, 256);
		compared += compare((struct bytes){code, round % 8 ? sizeof(code) : led + 1}) > 0;
	}
	assert_true(compared > 100000);
}

int main(void)
{
	char libc[] = "/usr/lib/x86_64-linux-gnu/libc.so.6";
	char libcrypto[] = "/usr/lib/x86_64-linux-gnu/libcrypto.so.3";
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(test_real_code, libc),
		cmocka_unit_test_prestate(test_real_code, libcrypto),
		cmocka_unit_test(test_random_bytes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
