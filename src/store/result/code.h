// The machine code of the functions in which most samples fell, kept so that assembly can be shown
// after a rebuild, and the way to the rest. Each module says which CPU its code is for.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

enum { CODE_CHUNK_MOST_BYTES = 64 << 20, CODE_MOST_CALLS = 32 };

// The listings of several ranges, compressed together.
struct code_chunk {
	struct buffer packed;
};

// A function's body, a cold part or specialized copy of it, or a run of instructions in one of
// those. Code that was inlined lies in a range of the function at the top of its scopes.
struct code_range {
	uint32_t function;
	uint64_t start;
	uint32_t size;
	uint32_t chunk, offset; // where its listing is, once the chunk is unpacked
	uint32_t targets;	// how many of them end the listing
};

// What the ranges of a sampled function lack.
struct omitted_code {
	uint32_t function;
	uint64_t bytes;
};

// Where finalization found a module's file, unless its path and build-id are enough to find it.
struct module_file {
	uint32_t module;
	const char *path, *debug_path;
	uint64_t bytes, modified_ns;
};

// Holds from its address up to the next higher one. The last at an address is the innermost line,
// as a frame's is. Any before it are those of the inlined calls around it, the outermost first.
struct code_line {
	uint64_t address;
	uint32_t source_file, line;
};

// An instruction that calls, jumps to or takes the address of other code.
struct code_target {
	uint64_t address;
	size_t name; // where it starts in the listing's names
};

struct code_listing {
	struct buffer bytes;
	VEC(struct code_line) lines;	 // in address order; empty without debug information
	VEC(struct code_target) targets; // in address order
	struct buffer names;
};

void code_listing_deinit(struct code_listing *listing);
void code_listing_clear(struct code_listing *listing);

void code_listing_add_target(struct code_listing *listing, uint64_t address, const char *name);
// The name of what the instruction at the address refers to, or NULL.
const char *code_listing_target(const struct code_listing *listing, uint64_t address);

struct profile;

// Replaces the listing by that of the range.
struct error *profile_read_code(const struct profile *profile, const struct code_range *range,
				struct code_listing *listing);

// Appends a listing to the plain bytes of a chunk, for pack_bytes.
void code_listing_encode(const struct code_listing *listing, uint64_t start, struct buffer *plain);

// NULL if there is none.
const struct module_file *profile_module_file(const struct profile *profile, uint32_t module);

struct found_range {
	uint32_t function;
	uint64_t start;
	struct code_listing listing;
};

struct lost_module {
	uint32_t module;
	char *rejected_path; // of a file of another build, or ""
};

struct found_code {
	VEC(struct found_range) ranges;
	VEC(struct lost_module) lost;
};

void found_code_deinit(struct found_code *found);

// Reads the code of functions from their modules' files. Zero finds nothing.
struct code_finder {
	// `is_wanted` is by function. Several threads may call it at once.
	void (*find)(const struct code_finder *finder, const struct profile *profile,
		     const bool *is_wanted, struct found_code *found);
	const char *const *search_dirs;
	size_t search_dir_count;
};
