// Takes an x86-64 instruction apart into its fields, without knowing what it means. Zydis does that
// too, but the agent links no library, and must unwind where nothing else runs.
#pragma once

#include "base/reader.h"

// The maps of opcodes. Those of VEX, EVEX and XOP prefixes go by their own numbers.
enum { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A, FIRST_XOP_MAP = 8 };

enum { LONGEST_INSTRUCTION = 15 };

enum { NO_BASE = -1, RIP_BASE = -2 };

// Registers go by their numbers in the encoding.
struct x86_fields {
	uint8_t size, map, opcode;
	uint8_t prefix; // 0xf2 or 0xf3, else 0x66, else 0; also where VEX stands for one
	bool has_rex, is_wide, is_vex;
	bool is_narrow;	     // it has the prefix 0x66
	bool is_odd_address; // of 32 bits, or in a thread's own segment
	uint8_t reg, vex_reg;
	uint8_t rm; // without a ModRM byte, the register in the opcode
	bool is_memory;
	// Of a memory operand:
	int8_t base;
	uint8_t scale; // 0 without an index
	int32_t displacement;
	int64_t immediate;
};

// False for bytes that are no instruction, though not for all such.
bool x86_fields_of(struct bytes code, struct x86_fields *fields);
