// Shared by the files of the x86 backends. What takes bytes reads them as 64-bit code, unless
// its name says otherwise.
#pragma once

#include "binary/isa/backend.h"

#include <Zydis/Zydis.h>

struct x86_instruction {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// The first gives no operands, and is the faster.
bool x86_decode_briefly(struct bytes code, ZydisDecodedInstruction *info);
bool x86_decode_fully(struct bytes code, struct x86_instruction *out);
bool i386_decode_fully(struct bytes code, struct x86_instruction *out);

bool x86_is_rip_relative(const ZydisDecodedInstruction *info);
struct instruction x86_describe(uint64_t address, const ZydisDecodedInstruction *info);
// The two give the same for any valid instruction.
struct instruction x86_decode_slowly(uint64_t address, struct bytes code);
void x86_decode(uint64_t address, struct bytes code, struct instruction *out);

enum operation x86_operation(const ZydisDecodedInstruction *info);
bool x86_find_table(const struct trail *trail, uint32_t jump, struct jump_table *table);
