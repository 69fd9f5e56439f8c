// One function as it lies in a file, with all that the debug information says about its code.
// It is plain data, so any thread may study it. Addresses are those of the ELF file.
#pragma once

#include "base/address_range.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

// A function as its source declares it. Strings are "" and numbers 0 when unknown.
struct source_function {
	const char *name;      // qualified, without parameters
	const char *full_name; // the whole signature
	const char *file;
	uint32_t line;
	// With the file and line, the same for all copies of it; "" without debug information.
	const char *identity;
};

#define UNKNOWN_SOURCE_FUNCTION ((struct source_function){"", "", "", 0, ""})

// The routine itself, at index 0, or a call that was inlined into it. Parents come first.
struct routine_call {
	uint32_t parent, depth; // both 0 for the routine itself
	const char *file;	// where the call stands in its parent
	uint32_t line, column;
	// Known for the routine itself, and for the calls that hold an address that was asked for.
	struct source_function callee;
};

// Each of these two holds from its address up to that of the next.
struct routine_span {
	uint64_t address;
	uint32_t call; // the innermost
};

// A row of the line table. Several may share an address; the last one describes the instruction.
// Equal paths are one pointer.
struct routine_line {
	uint64_t address;
	const char *file;
	uint32_t line, column; // line 0: unknown
	bool is_statement;
};

struct routine {
	uint64_t entry;
	VEC(struct address_range) ranges; // body first, then any cold parts; none if unknown
	bool named;			  // or else calls[0] is called func@0xADDR
	bool is_stub;			  // of the PLT
	bool is_part;			  // split off its function, which calls it
	bool is_copy;			  // one that the optimizer specialized or split off
	// Without debug information there is the one call, and neither spans nor lines.
	VEC(struct routine_call) calls;
	VEC(struct routine_span) spans;
	VEC(struct routine_line) lines;
};

void routine_deinit(struct routine *routine);

// The index of the innermost call that holds the address.
uint32_t routine_call_at(const struct routine *routine, uint64_t address);
// The row that describes the instruction there: one with line 0 if there is none, never NULL.
const struct routine_line *routine_line_at(const struct routine *routine, uint64_t address);
