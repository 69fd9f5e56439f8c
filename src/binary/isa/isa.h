// Decodes machine code. The instruction set is chosen at run time, so that one host reads the
// results of another. Nothing in this folder does I/O, and any bytes are safe to decode.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

struct isa;

// These give NULL for an instruction set that Kelvin cannot decode.
const struct isa *isa_of_elf_machine(unsigned e_machine);
const struct isa *isa_named(const char *uname_machine);
// Of a result's module. One that does not say has that of the machine where it ran.
const struct isa *isa_of_module(unsigned e_machine, const char *uname_machine);

// Where control goes after an instruction.
enum flow {
	FLOW_NEXT,
	FLOW_PADDING,	    // on to the next, having done nothing
	FLOW_BRANCH,	    // to `target` or the next
	FLOW_JUMP,	    // to `target`
	FLOW_JUMP_SLOT,	    // to the address stored at `target`
	FLOW_JUMP_COMPUTED, // a switch, a computed goto or a tail call through a pointer
	FLOW_CALL,	    // calls `target`
	FLOW_CALL_SLOT,	    // calls the address stored at `target`
	FLOW_CALL_COMPUTED,
	FLOW_RETURN,
	FLOW_TRAP, // nowhere; also bytes that are no instruction
};

// What an instruction does with data, as far as the study of loops cares.
enum operation {
	OPERATION_OTHER,
	OPERATION_COPY,		// of a general register, a constant or an address
	OPERATION_SCALAR_FLOAT, // arithmetic on one floating-point number
	OPERATION_VECTOR,	// arithmetic on several numbers
	OPERATION_VECTOR_BITS,	// moves or masks a whole vector register, as scalar code also does
};

// The width of SVE, which the code leaves to the CPU.
enum { VECTOR_SCALABLE = UINT8_MAX };

struct instruction {
	uint64_t address;
	uint64_t target; // as `flow` says; otherwise an address that it uses outright, or 0
	uint8_t size;	 // at least 1, and never past the end of the code
	uint8_t flow, operation;
	uint8_t vector_bytes; // the width of the two vector operations
};

static inline bool flow_is_call(enum flow flow)
{
	return flow >= FLOW_CALL && flow <= FLOW_CALL_COMPUTED;
}

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return flow_is_call(instruction->flow);
}

// Whether `target` is where it may jump to.
static inline bool instruction_is_direct_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP;
}

// In both, `code` starts at `address` and is not empty.
struct instruction isa_decode(const struct isa *isa, uint64_t address, struct bytes code);
// Appends the instruction in its maker's syntax, or "(bad)", and returns its size.
size_t isa_format(const struct isa *isa, uint64_t address, struct bytes code, struct buffer *text);
