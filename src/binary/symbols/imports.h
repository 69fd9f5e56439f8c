// The functions that a module reaches through its GOT and PLT.
#pragma once

#include "binary/elf/image.h"
#include "binary/symbols/symbol_table.h"

struct import {
	uint64_t start;
	uint32_t size;	  // of a stub; 0 for a GOT slot
	const char *name; // raw
};

// Zero is empty.
struct imports {
	VEC(struct import) slots, stubs; // sorted by start
	bool is_i386;
	uint64_t got, got_of_plt; // the addresses of those sections, for i386
};

void imports_deinit(struct imports *imports);

// `symbols`, already sorted, names the targets that are chosen at load time, as libc's strlen is.
void imports_load(struct imports *imports, const struct elf_file *file,
		  const struct elf_image *image, const struct symbol_table *symbols);

// NULL if there is none.
const struct import *import_slot_at(const struct imports *imports, uint64_t address);
const struct import *import_stub_covering(const struct imports *imports, uint64_t address);
