#include "binary/isa/x86.h"

#include "base/macros.h"

#include <elf.h>

static ZydisDecoder decoder_of(bool minimal)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, minimal);
	return decoder;
}

bool x86_decode_briefly(struct bytes code, ZydisDecodedInstruction *info)
{
	ZydisDecoder decoder = decoder_of(true);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, info));
}

bool x86_decode_fully(struct bytes code, struct x86_instruction *out)
{
	ZydisDecoder decoder = decoder_of(false);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, code.data, code.size, &out->info, out->operands));
}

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

static size_t format(uint64_t address, struct bytes code, struct buffer *text)
{
	struct x86_instruction in;
	ZydisFormatter formatter = plain_formatter();
	char line[256];
	bool valid = x86_decode_fully(code, &in) &&
		     ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
			     &formatter, &in.info, in.operands, in.info.operand_count_visible, line,
			     sizeof(line), address, NULL));
	buffer_printf(text, "%s", valid ? line : "(bad)");
	return valid ? in.info.length : 1;
}

const struct isa isa_x86_64 = {
	.elf_machine = EM_X86_64,
	.uname_machine = "x86_64",
	.decode = x86_decode,
	.format = format,
	.find_table = x86_find_table,
};
