// A module's file together with its symbols and debug information.
#pragma once

#include "base/listener.h"
#include "base/reader.h"
#include "binary/symbols/routine.h"

struct binary;
struct file_identity;
struct search_path;

// What was found, and what could be read.
struct binary_status {
	bool found;	  // the file itself, or its debug file alone
	bool has_code;	  // the file itself, for a 64-bit CPU or i386
	bool has_symbols; // more than the exported ones
	bool has_debug_info, has_go_lines;
	const char *path, *debug_path;	  // under which each was found; or ""
	uint64_t file_bytes, modified_ns; // of the file that was found
	const char *rejected_path; // a file of another build, if what it offered is lacking; or ""
	const char *unproven_path; // the file, if nothing proves it to be the recorded build; or ""
	const char *missing_path;  // the files that debug information needs, in words; or ""
};

// Never fails: the status says what there is. Both arguments must last until binary_describe.
struct binary *binary_open(const struct file_identity *wanted, const struct search_path *search);
void binary_free(struct binary *binary);

// Does ahead of time the slow start of binary_describe: unpacking and indexing debug information.
void binary_open_source(struct binary *binary);

struct routines {
	struct routine *items;
	size_t count, capacity;
};

// An address to describe, and the index of the routine that it turns out to lie in.
struct binary_query {
	uint64_t address;
	uint32_t routine;
};

// Fills the empty `routines` with those that hold the addresses; their strings last as long as the
// binary. It releases the debug information and all descriptors, so call it once, with all
// addresses.
// The listener hears of progress after each one.
void binary_describe(struct binary *binary, bool with_source, struct binary_query *queries,
		     size_t count, struct routines *routines, const struct listener *listener);

// The name of the variable that covers an address, with the offset into it and its size; or NULL.
// Call it before binary_describe. The name lasts as long as the binary.
const char *binary_data_name(struct binary *binary, uint64_t address, uint64_t *offset,
			     uint64_t *size);

// The name of what an instruction of the function at `from_entry` refers to: "solve", "sin@plt",
// "sin@got" or, if it goes there, "solve+0x12". NULL for what has none, or lies inside that
// function. The name lasts as long as the binary.
const char *binary_target_name(struct binary *binary, uint64_t address, bool is_transfer,
			       uint64_t from_entry);

// Any number of threads may call the functions that take a const binary.

const struct binary_status *binary_status(const struct binary *binary);
// False if no segment holds that offset of the file.
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);
// EM_X86_64, EM_AARCH64 and so on.
uint16_t binary_machine(const struct binary *binary);
// The file's bytes from an address to the end of its segment, code or data; empty if none.
struct bytes binary_bytes_at(const struct binary *binary, uint64_t address);
// The raw (mangled) name of the function that starts at an address, or of the one that a PLT stub
// or a GOT slot there leads to, without "@plt" or a version. NULL if it has none.
const char *binary_callee_name(const struct binary *binary, uint64_t address);
// The bounds of the symbol, or else of the unwind entry, that covers an address.
bool binary_function_bounds(const struct binary *binary, uint64_t address,
			    struct address_range *bounds);
// The address of the exception table of the code at an address, or 0.
uint64_t binary_exception_table(const struct binary *binary, uint64_t address);
// The pointer that is stored at an address, as if the file were loaded at its own addresses; or 0.
uint64_t binary_pointer_at(const struct binary *binary, uint64_t address);
