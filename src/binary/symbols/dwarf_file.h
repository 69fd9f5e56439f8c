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

// The plain bytes of a section; empty if there are none. What had to be unpacked, `debug` keeps.
struct bytes dwarf_file_read_section(struct dwarf_file *debug, const struct elf_file *file,
				     const char *name);
// After dwarf_file_init: the bytes that libdw reads for .debug_KIND.
struct bytes dwarf_section_in_use(const struct elf_file *file, const char *kind);
// Makes libdw read other bytes for a section.
bool dwarf_point_section_at(Elf_Scn *section, struct bytes contents);

// Unpacks the MiniDebugInfo of a module into `symbols`; false if it has none.
bool open_mini_debug_info(const struct elf_file *module, struct elf_file *symbols);
