// Zydis takes several times longer over an instruction than everything else that is done with it.
// Nearly all of a program's instructions are of a few hundred forms, so Zydis is asked once about
// each form, and only the operand's length, which follows one rule for all, is worked out here.
#include "binary/isa/x86.h"

#include <stdatomic.h>

enum { REX = 0x40, REX_W = 0x08, ESCAPE = 0x0f, LONGEST = 15 };

// A form is all that decides what an instruction is. Its low byte is the opcode.
enum {
	FORM_REG_SHIFT = 8, // these two are of the ModRM byte, if it turns out to have one
	FORM_IS_REGISTER = 1 << 11,
	FORM_IS_ESCAPED = 1 << 12,
	FORM_IS_WIDE = 1 << 13,
	FORM_PREFIX_SHIFT = 14,
	FORMS = 1 << 16,
};

static const uint8_t prefixes[] = {0, 0x66, 0xf2, 0xf3};
static const uint8_t prefix_numbers[UINT8_MAX + 1] = {[0x66] = 1, [0xf2] = 2, [0xf3] = 3};

union form_facts {
	struct {
		uint32_t is_known : 1, is_common : 1, has_modrm : 1, is_relative : 1;
		uint32_t immediate_bytes : 4, flow : 8, operation : 8, vector_bytes : 8;
	};
	uint32_t bits;
};

// An answer depends on its form alone, so threads that race to store one store the same.
static _Atomic uint32_t answers[FORMS];

static __attribute__((noinline)) union form_facts ask_zydis(unsigned form)
{
	uint8_t example[LONGEST] = {0}, size = 0;
	if (form >> FORM_PREFIX_SHIFT)
		example[size++] = prefixes[form >> FORM_PREFIX_SHIFT];
	example[size++] = REX | (form & FORM_IS_WIDE ? REX_W : 0);
	uint8_t prefix_count = size;
	if (form & FORM_IS_ESCAPED)
		example[size++] = ESCAPE;
	example[size++] = (uint8_t)form;
	example[size] =
		(uint8_t)((form & FORM_IS_REGISTER ? 0xc0 : 0) | (form >> FORM_REG_SHIFT & 7) << 3);

	ZydisDecodedInstruction info;
	if (!x86_decode_briefly((struct bytes){example, sizeof(example)}, &info) ||
	    info.raw.prefix_count != prefix_count ||
	    info.opcode_map !=
		    (form & FORM_IS_ESCAPED ? ZYDIS_OPCODE_MAP_0F : ZYDIS_OPCODE_MAP_DEFAULT))
		return (union form_facts){.is_known = true};
	struct instruction described = x86_describe(0, &info);
	bool has_modrm = info.attributes & ZYDIS_ATTRIB_HAS_MODRM;
	return (union form_facts){{true, true, has_modrm, info.raw.imm[0].is_relative,
				   info.length - size - has_modrm, described.flow,
				   described.operation, described.vector_bytes}};
}

static union form_facts answer_for(unsigned form)
{
	union form_facts answer = {
		.bits = atomic_load_explicit(&answers[form], memory_order_relaxed)};
	if (!answer.is_known) {
		answer = ask_zydis(form);
		atomic_store_explicit(&answers[form], answer.bits, memory_order_relaxed);
	}
	return answer;
}

// Drops a byte from `word`, which holds the next ones, if `drop` is 1; and counts it.
static unsigned drop_if(unsigned drop, uint64_t *word, unsigned *size)
{
	*word >>= 8 * drop;
	*size += drop;
	return drop;
}

// Takes the bytes up to the opcode's last. Nothing here branches, as no branch would be predicted.
static unsigned take_form(uint64_t *word, unsigned *size)
{
	unsigned prefix = prefix_numbers[*word & 0xff];
	drop_if(prefix != 0, word, size);
	unsigned is_wide = (*word & 0xf8) == (REX | REX_W);
	drop_if((*word & 0xf0) == REX, word, size);
	unsigned is_escaped = drop_if((*word & 0xff) == ESCAPE, word, size);
	unsigned opcode = *word & 0xff;
	drop_if(1, word, size);
	return opcode | (unsigned)(*word >> 3 & 7) << FORM_REG_SHIFT |
	       ((*word & 0xc0) == 0xc0) * FORM_IS_REGISTER | is_escaped * FORM_IS_ESCAPED |
	       is_wide * FORM_IS_WIDE | prefix << FORM_PREFIX_SHIFT;
}

// Of the ModRM byte at the start of `word`, and the SIB byte and displacement that it calls for.
static unsigned operand_bytes(uint64_t word)
{
	unsigned mod = word >> 6 & 3, has_sib = (mod != 3) & ((word & 7) == 4);
	unsigned base = word >> 8 * has_sib & 7;
	return 1 + has_sib + (mod == 1) + 4 * ((mod == 2) | ((mod == 0) & (base == 5)));
}

static uint64_t read_offset(const uint8_t *at, unsigned bytes)
{
	int32_t wide;
	memcpy(&wide, at, sizeof(wide));
	return (uint64_t)(bytes == 1 ? (int8_t)wide : wide);
}

void x86_decode(uint64_t address, struct bytes code, struct instruction *out)
{
	// Nothing below looks further than the longest instruction.
	uint8_t padded[LONGEST] = {0};
	const uint8_t *start =
		code.size < LONGEST ? memcpy(padded, code.data, code.size) : code.data;
	uint64_t word;
	memcpy(&word, start, sizeof(word));
	unsigned head = 0;
	union form_facts answer = answer_for(take_form(&word, &head));
	unsigned size = head + answer.has_modrm * operand_bytes(word) + answer.immediate_bytes;
	if (!answer.is_common || size > code.size) {
		*out = x86_decode_slowly(address, code);
		return;
	}

	*out = (struct instruction){
		address, 0, (uint8_t)size, answer.flow, answer.operation, answer.vector_bytes};
	if (answer.is_relative) {
		out->target =
			address + size +
			read_offset(start + size - answer.immediate_bytes, answer.immediate_bytes);
	} else if (answer.has_modrm & ((word & 0xc7) == 5)) {
		out->target = address + size + read_offset(start + head + 1, 4);
		if (answer.flow == FLOW_JUMP_COMPUTED || answer.flow == FLOW_CALL_COMPUTED)
			out->flow =
				answer.flow == FLOW_JUMP_COMPUTED ? FLOW_JUMP_SLOT : FLOW_CALL_SLOT;
	}
}
