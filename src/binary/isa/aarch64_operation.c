// Sorts instructions by the groups of Arm's encoding index (Architecture Reference Manual, C4.1).
#include "binary/isa/aarch64.h"

static bool is(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

static enum operation scalable_operation(uint32_t word)
{
	bool counts_elements = is(word, 0xff20c000, 0x0420c000) || is(word, 0xff20f000, 0x04205000);
	bool makes_predicate = word >> 29 == 1;
	if (word >> 31)
		return OPERATION_VECTOR_BITS;
	return counts_elements || makes_predicate ? OPERATION_OTHER : OPERATION_VECTOR;
}

static enum operation float_operation(uint32_t word)
{
	bool only_moves = is(word, 0x5f26fc00, 0x1e260000) ||  // FMOV with a general register
			  is(word, 0x5f201c00, 0x1e201000) ||  // FMOV of a constant
			  is(word, 0x5f200c00, 0x1e200c00) ||  // FCSEL
			  (is(word, 0x5f3e7c00, 0x1e204000) && // FMOV, FABS, FNEG; not FSQRT
			   a64_bits(word, 16, 15) != 3);
	return only_moves ? OPERATION_OTHER : OPERATION_SCALAR_FLOAT;
}

static enum operation neon_operation(uint32_t word)
{
	if (is(word, 0x9ff80400, 0x0f000400) || is(word, 0x9f20fc00, 0x0e201c00)) // MOVI, logic
		return OPERATION_VECTOR_BITS;
	bool rearranges = is(word, 0x9f208000, 0x0e000000) && // DUP, INS, ZIP, EXT; not half floats
			  !is(word, 0x00400400, 0x00400400) &&
			  !is(word, 0xbfe09c00, 0x0e000000); // or TBL
	// Scalar code counts bits with CNT and a sum across the lanes.
	bool counts_bits = is(word, 0xfffffc00, 0x0e205800) || is(word, 0x9f3e0c00, 0x0e300800);
	return rearranges || counts_bits ? OPERATION_OTHER : OPERATION_VECTOR;
}

void aarch64_classify(uint32_t word, struct instruction *out)
{
	uint8_t width = a64_bits(word, 30, 30) ? 16 : 8;
	if (is(word, 0x1e000000, 0x04000000)) {
		out->operation = scalable_operation(word);
		width = VECTOR_SCALABLE;
	} else if (is(word, 0x5e000000, 0x1e000000)) {
		out->operation = float_operation(word);
	} else if (is(word, 0x9e000000, 0x0e000000)) {
		out->operation = neon_operation(word);
	} else if (is(word, 0xbf000000, 0x0c000000)) { // LD1 to LD4, and their stores
		out->operation = OPERATION_VECTOR_BITS;
	} else if (is(word, 0xfe800000, 0x3c800000) || is(word, 0xfe000000, 0xac000000)) {
		out->operation = OPERATION_VECTOR_BITS; // one q register or two, from or to memory
		width = 16;
	} else if (a64_makes_address(word) || is(word, 0x1f800000, 0x12800000) ||
		   is(word, 0x7fe0ffe0, 0x2a0003e0)) { // MOV of a constant or a register
		out->operation = OPERATION_COPY;
	}
	if (out->operation == OPERATION_VECTOR || out->operation == OPERATION_VECTOR_BITS)
		out->vector_bytes = width;
}
