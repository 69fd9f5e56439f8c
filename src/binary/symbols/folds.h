// Linkers and compilers fold functions whose code is identical into one copy. Nothing then tells
// which of them was called, so the copy is named after all. Mere aliases do not count.
#pragma once

#include "binary/symbols/binary_parts.h"

// Set `binary`, whose debug information may be open, and leave the rest zero.
struct folds {
	struct binary *binary;
	bool is_prepared, linker_folds, knows_all_units;
	struct map defined; // by unit and name, and in all units by name alone
	struct map indexed_units;
};

void folds_deinit(struct folds *folds);

// Renames the function if several were folded at that entry. The unit is its own, or NULL.
void folds_rename(struct folds *folds, struct dwarf_unit *unit, uint64_t entry,
		  struct source_function *function);
