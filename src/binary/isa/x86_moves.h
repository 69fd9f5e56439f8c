// What an x86-64 instruction does to the general registers and the stack, in the few terms that
// suffice to follow a frame. Registers go by their DWARF numbers.
#pragma once

#include "binary/isa/isa.h"

enum {
	X86_RBP = 6,
	X86_RSP = 7,
	X86_REGISTERS = 16,
	X86_SCRATCH = X86_REGISTERS, // holds a value between two moves of one instruction
};

enum move_kind {
	MOVE_NONE,
	MOVE_ADD,   // to = from + offset
	MOVE_LOAD,  // to = the word at from + offset
	MOVE_STORE, // the word at to + offset = from
};

struct move {
	uint8_t kind, to, from;
	int32_t offset;
};

// A call's and a return's own use of the stack is left out.
struct x86_moves {
	uint64_t target; // as in struct instruction
	uint64_t table;	 // a fixed address that it takes, or indexes by words; or 0
	uint8_t size, flow;
	bool clears_frame_pointer, is_halt, is_system_call;
	uint16_t spoiled; // a bit for each register that it changes in another way, after the moves
	struct move moves[3];
};

struct x86_moves x86_moves_of(uint64_t address, struct bytes code);
