// The inside of a binary, shared by binary.c, describe.c and folds.c alone.
#pragma once

#include "binary/elf/eh_frame.h"
#include "binary/elf/go_table.h"
#include "binary/isa/pieces.h"
#include "binary/symbols/binary.h"
#include "binary/symbols/dwarf_file.h"
#include "binary/symbols/dwarf_units.h"
#include "binary/symbols/imports.h"
#include "binary/symbols/search.h"

struct binary {
	struct binary_status status;
	struct file_search search;
	struct elf_file module, debug, mini_debug, shared;
	struct dwarf_file dwarf, shared_dwarf;
	struct dwarf_units units;
	struct elf_image image;
	struct eh_frame frames;
	struct go_table go;
	struct symbol_table symbols;
	struct symbol_table variables; // read on first use
	struct imports imports;
	piece_list pieces;	 // in order; only of the gaps that binary_divide_gap was given
	struct map divided_gaps; // by their start
	struct bytes relocations;
	struct elf_range got;
	struct map target_names; // in `strings`, by address
	struct intern_pool strings;
};

// A run of code that belongs to one function.
struct code_extent {
	struct address_range range;
	uint64_t entry;
	const char *name; // raw; NULL if it has none
	bool is_stub;
};

// If nothing bounds the code at the address, works out the functions around it from the
// instructions.
void binary_divide_gap(struct binary *binary, uint64_t address);
// False if nothing tells where the code at the address starts.
bool binary_extent_at(const struct binary *binary, uint64_t address, struct code_extent *extent);
void binary_close_source(struct binary *binary);
