// A program runs without its section headers, and sstrip and packers remove them. What the loader
// needs tells where most of the sections were.
#pragma once

#include "binary/symbols/elf_file.h"

// If the file has no section headers, replaces its bytes by a copy that has: for the dynamic
// symbols and relocations, the PLT, and the rest of each segment as code or data.
void restore_lost_sections(struct elf_file *file);
