// The table of functions that the Go linker (1.18 and later) leaves in every program, stripped or
// not. Go code has no .eh_frame; this gives its bounds, names and frame sizes instead.
#pragma once

#include "binary/elf/image.h"

struct go_entry {
	uint32_t start; // from the start of Go's code
	uint32_t record;
};

// Zero with `image` set is ready; the table is looked for on first use.
struct go_table {
	const struct elf_image *image;
	bool is_loaded;
	uint64_t code_start, names, steps, records; // addresses
	uint8_t instruction_bytes;		    // the unit of a step
	uint8_t flags_at;			    // in the tail of a record
	VEC(struct go_entry) entries;		    // sorted; the last only ends the one before it
};

struct go_function {
	uint64_t start, end;
	uint64_t name, frame_sizes; // addresses; 0 for none
	bool starts_stack;	    // it has no caller
	bool moves_stack;	    // it sets the stack pointer in ways that its frame sizes omit
};

void go_table_deinit(struct go_table *table);

// The number of functions; 0 for a file that Go did not link.
size_t go_table_count(struct go_table *table);
// The index of the function whose code or padding holds the address. False if there is none.
bool go_table_find(struct go_table *table, uint64_t address, size_t *index);
// False if its record cannot be read.
bool go_table_get(const struct go_table *table, size_t index, struct go_function *function);

// From the address on, the return address lies `bytes` above the stack pointer.
typedef void go_frame_visitor(void *context, uint64_t address, int32_t bytes);

// Visits a function's frame sizes in order. Returns the address at which they end.
uint64_t go_table_visit_frames(const struct go_table *table, const struct go_function *function,
			       go_frame_visitor *visit, void *context);
