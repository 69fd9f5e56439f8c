// The table of functions that the Go linker (1.18 and later) leaves in every program, stripped or
// not. Go code has no .eh_frame; this gives its bounds, names and frame sizes instead.
#pragma once

#include "binary/elf/image.h"

enum { GO_MODULE_BYTES = 336 }; // as much as is read of the description of the module

struct go_entry {
	uint32_t start; // from the start of Go's code
	uint32_t record;
};

// Zero with `image` set is ready; the table is looked for on first use.
struct go_table {
	const struct elf_image *image;
	bool is_loaded;
	bool is_old; // of Go 1.18 or 1.19
	// Addresses:
	uint64_t module, code_start, names, file_lists, files, steps, records, function_data;
	uint8_t instruction_bytes;    // the unit of a step
	VEC(struct go_entry) entries; // sorted; the last only ends the one before it
};

struct go_function {
	uint64_t start, end;
	uint64_t name, frame_sizes, files, lines; // addresses; 0 for none
	uint64_t tables; // the address of the offsets of its further steps, and then of its data
	uint32_t step_tables, data_tables; // how many of each
	uint32_t first_file;		   // in the lists of files
	uint32_t first_line;		   // 0 before Go 1.20
	bool starts_stack;		   // it has no caller
	bool moves_stack; // it sets the stack pointer in ways that its frame sizes omit
};

void go_table_deinit(struct go_table *table);

// The number of functions; 0 for a file that Go did not link.
size_t go_table_count(struct go_table *table);
// The index of the function whose code or padding holds the address. False if there is none.
bool go_table_find(struct go_table *table, uint64_t address, size_t *index);
// False if its record cannot be read.
bool go_table_get(const struct go_table *table, size_t index, struct go_function *function);

// Reads a table that gives a value for each run of a function's code.
struct go_steps {
	struct reader in;
	uint64_t start, end, limit;
	int32_t value; // from `start` up to `end`
	uint8_t instruction_bytes;
};

struct go_steps go_steps_of(const struct go_table *table, const struct go_function *function,
			    struct reader in);
bool go_steps_next(struct go_steps *steps);

// A call that was inlined.
struct go_call {
	uint64_t name;	     // its address
	uint64_t site;	     // an instruction that has the caller's place
	uint32_t first_line; // of the callee; 0 before Go 1.20
};

// The address of the steps whose values are the indexes of inlined calls, or -1; 0 for none.
uint64_t go_table_inlining_of(const struct go_table *table, const struct go_function *function);
bool go_table_get_call(const struct go_table *table, const struct go_function *function,
		       uint32_t index, struct go_call *call);

// From the address on, the return address lies `bytes` above the stack pointer.
typedef void go_frame_visitor(void *context, uint64_t address, int32_t bytes);

// Visits a function's frame sizes in order. Returns the address at which they end.
uint64_t go_table_visit_frames(const struct go_table *table, const struct go_function *function,
			       go_frame_visitor *visit, void *context);
