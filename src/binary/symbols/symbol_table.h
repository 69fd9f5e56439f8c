// The named code of a module, gathered from several ELF files and sorted by address.
#pragma once

#include "base/intern.h"
#include "binary/symbols/elf_file.h"
#include "binary/symbols/routine.h"

enum symbol_type {
	SYMBOL_FUNCTION,
	SYMBOL_LABEL, // has no size, so `end` is only that of its section
};

struct symbol {
	uint64_t start, end;
	uint64_t entry;	  // of the function: not `start` for a cold part
	const char *name; // raw, without a version
	uint32_t unit;	  // the object file of a local symbol, counted from 1
	uint32_t outer;	  // 1 + the index of a symbol that spans this one's start, or 0
	uint8_t type, binding;
};

struct cold_part {
	uint64_t entry;
	struct address_range range;
};

// Zero is empty. The files must outlive it.
struct symbol_table {
	VEC(struct symbol) symbols;
	VEC(struct symbol) sharers;	  // all the functions that start where another does, sorted
	VEC(struct cold_part) cold_parts; // sorted by entry
	struct intern_pool names;
	uint32_t units;
	bool of_data; // it takes variables instead of code
};

void symbol_table_deinit(struct symbol_table *table);

// Adds the file's .symtab and .dynsym.
void symbol_table_add_file(struct symbol_table *table, const struct elf_file *file);
// Call after adding, before any lookup. Of several names for one address, the best stays.
void symbol_table_sort(struct symbol_table *table);

struct symbol_run {
	const struct symbol *first;
	size_t count;
};

// All the names of the function that starts at the address, the best first; none if it has but one.
struct symbol_run symbols_sharing(const struct symbol_table *table, uint64_t address);

// NULL if there is none. A label covers nothing.
const struct symbol *symbol_starting_at(const struct symbol_table *table, uint64_t address);
const struct symbol *symbol_covering(const struct symbol_table *table, uint64_t address);
