// What compilers and optimizers append to the symbols of a function's copies and pieces, as in
// "solve.constprop.0.cold".
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Each has the traits of those before it.
enum kinship {
	KIN_NONE,
	KIN_COPY,      // renamed or specialized, and called in the function's place
	KIN_PART,      // split off the function, which calls it
	KIN_COROUTINE, // the part that runs when a coroutine is resumed or destroyed
};

struct suffixes {
	size_t stem_length;
	enum kinship kinship;
};

struct suffixes suffixes_of(const char *symbol);

static inline size_t name_length_without_clones(const char *symbol)
{
	return suffixes_of(symbol).stem_length;
}

// For code that was moved out of a function and is still within its frame, as "solve.cold.1": the
// length of that function's own symbol. Otherwise 0.
size_t fragment_owner_length(const char *symbol);
