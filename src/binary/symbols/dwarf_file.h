// An ELF file opened by libdw. Zero is none.
#pragma once

#include "base/vec.h"
#include "binary/symbols/elf_file.h"

#include <elfutils/libdw.h>

struct dwarf_file {
	Dwarf *dwarf;
	VEC(void *) unpacked;
};

// Leaves `dwarf` NULL if the debug information cannot be read. It changes the sections of `file`,
// which must outlive it, and so works only once.
void dwarf_file_init(struct dwarf_file *debug, struct elf_file *file);
void dwarf_file_deinit(struct dwarf_file *debug);

// Whether a compressed section's data, after its header, unpacks to just `size` bytes.
bool dwarf_unpack(uint32_t method, struct reader packed, void *plain, size_t size);

// Unpacks the MiniDebugInfo of a module into `symbols`; false if it has none.
bool open_mini_debug_info(const struct elf_file *module, struct elf_file *symbols);
