#include "binary/isa/x86.h"

#include "base/macros.h"

#include <elf.h>

static ZydisDecoder decoder_of(bool is_32_bit, bool minimal)
{
	ZydisDecoder decoder;
	if (is_32_bit)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, minimal);
	return decoder;
}

bool x86_decode_briefly(struct bytes code, ZydisDecodedInstruction *info)
{
	ZydisDecoder decoder = decoder_of(false, true);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, info));
}

bool x86_decode_fully(struct bytes code, struct x86_instruction *out)
{
	ZydisDecoder decoder = decoder_of(false, false);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, code.data, code.size, &out->info, out->operands));
}

bool i386_decode_fully(struct bytes code, struct x86_instruction *out)
{
	ZydisDecoder decoder = decoder_of(true, false);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, code.data, code.size, &out->info, out->operands));
}

// In 32-bit code, this form holds the address itself.
bool x86_is_rip_relative(const ZydisDecodedInstruction *info)
{
	return (info->attributes & ZYDIS_ATTRIB_HAS_MODRM) && info->raw.modrm.mod == 0 &&
	       info->raw.modrm.rm == 5;
}

static enum flow flow_of(const ZydisDecodedInstruction *info)
{
	bool direct = info->raw.imm[0].is_relative;
	switch (info->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return direct			   ? FLOW_JUMP
		       : x86_is_rip_relative(info) ? FLOW_JUMP_SLOT
						   : FLOW_JUMP_COMPUTED;
	case ZYDIS_MNEMONIC_CALL:
		return direct			   ? FLOW_CALL
		       : x86_is_rip_relative(info) ? FLOW_CALL_SLOT
						   : FLOW_CALL_COMPUTED;
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_SYSRET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
		return FLOW_TRAP;
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_ENDBR32:
	case ZYDIS_MNEMONIC_ENDBR64:
		return FLOW_PADDING;
	default:
		return direct ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static uint8_t vector_bytes(const ZydisDecodedInstruction *info)
{
	switch (info->encoding) {
	case ZYDIS_INSTRUCTION_ENCODING_VEX:
		return (uint8_t)(16 << info->raw.vex.L);
	case ZYDIS_INSTRUCTION_ENCODING_EVEX:
		// With a rounding mode, which takes the place of the length, it is the longest.
		if (info->raw.evex.b && info->raw.modrm.mod == 3)
			return 64;
		return (uint8_t)(16 << (2 * info->raw.evex.L2 + info->raw.evex.L));
	default:
		// MMX has the integer instructions of SSE, without their prefix.
		return *ZydisMnemonicGetString(info->mnemonic) == 'p' &&
				       info->raw.prefix_count ==
					       !!(info->attributes & ZYDIS_ATTRIB_HAS_REX)
			       ? 8
			       : 16;
	}
}

struct instruction x86_describe(uint64_t address, const ZydisDecodedInstruction *info)
{
	struct instruction out = {address, 0, info->length, flow_of(info), x86_operation(info)};
	if (out.operation == OPERATION_VECTOR || out.operation == OPERATION_VECTOR_BITS)
		out.vector_bytes = vector_bytes(info);
	if (info->raw.imm[0].is_relative)
		out.target = address + info->length + info->raw.imm[0].value.u;
	else if (x86_is_rip_relative(info))
		out.target = address + info->length + (uint64_t)info->raw.disp.value;
	return out;
}

struct instruction x86_decode_slowly(uint64_t address, struct bytes code)
{
	ZydisDecodedInstruction info;
	if (x86_decode_briefly(code, &info))
		return x86_describe(address, &info);
	return (struct instruction){.address = address, .size = 1, .flow = FLOW_TRAP};
}

// Assemblers pad 32-bit code with "lea 0(%esi), %esi" and "mov %esi, %esi".
static bool copies_to_itself(const ZydisDecodedInstruction *info)
{
	enum { HAS_SIB = 4, NO_INDEX = 4, IS_REGISTER = 3 };
	if (!(info->attributes & ZYDIS_ATTRIB_HAS_MODRM) || info->raw.prefix_count > 1)
		return false;
	unsigned to = info->raw.modrm.reg, from = info->raw.modrm.rm;
	if (info->mnemonic == ZYDIS_MNEMONIC_MOV)
		return info->opcode == 0x89 && info->raw.modrm.mod == IS_REGISTER && from == to;
	if (info->mnemonic != ZYDIS_MNEMONIC_LEA || !info->raw.modrm.mod || info->raw.disp.value)
		return false;
	return from == HAS_SIB ? info->raw.sib.index == NO_INDEX && info->raw.sib.base == to
			       : from == to;
}

static void decode_32(uint64_t address, struct bytes code, struct instruction *out)
{
	ZydisDecoder decoder = decoder_of(true, true);
	ZydisDecodedInstruction info;
	*out = (struct instruction){.address = address, .size = 1, .flow = FLOW_TRAP};
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &info)))
		return;
	*out = x86_describe(address, &info);
	out->target = (uint32_t)(x86_is_rip_relative(&info) ? (uint64_t)info.raw.disp.value
							    : out->target);
	if (copies_to_itself(&info))
		*out = (struct instruction){address, 0, info.length, FLOW_PADDING};
}

static ZydisFormatter plain_formatter(void)
{
	static const ZydisFormatterProperty turned_off[] = {
		ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};
	ZydisFormatter formatter;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
	for (size_t i = 0; i < COUNT_OF(turned_off); i++)
		ZydisFormatterSetProperty(&formatter, turned_off[i], 0);
	return formatter;
}

// The instruction is NULL for bytes that are none.
static size_t format_decoded(uint64_t address, const struct x86_instruction *in,
			     struct buffer *text)
{
	ZydisFormatter formatter = plain_formatter();
	char line[256];
	bool valid =
		in && ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
			      &formatter, &in->info, in->operands, in->info.operand_count_visible,
			      line, sizeof(line), address, NULL));
	buffer_printf(text, "%s", valid ? line : "(bad)");
	return valid ? in->info.length : 1;
}

static size_t format(uint64_t address, struct bytes code, struct buffer *text)
{
	struct x86_instruction in;
	return format_decoded(address, x86_decode_fully(code, &in) ? &in : NULL, text);
}

static size_t format_32(uint64_t address, struct bytes code, struct buffer *text)
{
	struct x86_instruction in;
	return format_decoded(address, i386_decode_fully(code, &in) ? &in : NULL, text);
}

const struct isa isa_i386 = {
	.elf_machine = EM_386,
	.uname_machine = "i686",
	.decode = decode_32,
	.format = format_32,
	.find_table = x86_find_table,
};

const struct isa isa_x86_64 = {
	.elf_machine = EM_X86_64,
	.uname_machine = "x86_64",
	.decode = x86_decode,
	.format = format,
	.find_table = x86_find_table,
};
