// Gives an ELF file in memory section headers of Kelvin's making, since libelf and libdw find all
// that they read through those.
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

#include <gelf.h>

struct made_section {
	const char *name;
	GElf_Shdr header; // all but `sh_name`
};

// The first gets the index 1.
typedef VEC(struct made_section) made_section_list;

// Appends the table, and points the file's header to it.
void append_section_table(struct buffer *file, const made_section_list *sections);
