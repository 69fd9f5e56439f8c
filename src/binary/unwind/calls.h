// Checks on a return address, from the module's machine code: they keep a walk from inventing
// frames.
#pragma once

#include "binary/unwind/table.h"

enum call_kind {
	CALL_NONE,   // no call ends here, so this is no return address
	CALL_DIRECT, // to a function or PLT entry of the same module
	CALL_OPAQUE, // through a pointer: it may lead anywhere
};

struct call_instruction {
	enum call_kind kind;
	uint64_t target; // of a direct call
};

struct call_instruction call_returning_to(struct unwind_table *table, uint64_t address);

// Whether a direct call to `target` can end up running `callee`, by tail calls and jumps to cold
// parts too. `callee` is NULL for code outside the module.
bool call_can_reach(struct unwind_table *table, uint64_t target,
		    const struct function_range *callee);

// The same by direct jumps alone, which makes it evidence rather than a possibility.
bool call_jumps_to(struct unwind_table *table, uint64_t target,
		   const struct function_range *callee);

// Whether code in this short range saves the frame pointer. For CPUs whose instructions are
// aligned.
bool starts_frame_between(const struct unwind_table *table, uint64_t start, uint64_t end);
