// An ELF file of any class, opened through libelf. Zero is no file.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

#include <gelf.h>

struct elf_file {
	Elf *elf;
	char *path;
	int fd; // -1 for one in memory, or once released
	struct buffer memory;
	struct bytes bytes, build_id;
};

// These take over fd or `memory`, even when they return false because it is not an ELF file.
// For root, the first copies a file that another user can write: through a mapping, that user could
// raise SIGBUS, or change what has been checked. The second is for a glance at the user's own
// files.
bool elf_file_open(struct elf_file *file, int fd, const char *path);
bool elf_file_map(struct elf_file *file, int fd, const char *path);
bool elf_file_open_memory(struct elf_file *file, struct buffer *memory, const char *path);
// Takes over `memory` as the contents of the file, whose path and descriptor stay.
void elf_file_replace_bytes(struct elf_file *file, struct buffer *memory);
// Closes the descriptor; the mapping stays.
void elf_file_release_fd(struct elf_file *file);
void elf_file_deinit(struct elf_file *file);

struct elf_section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
};

// Steps from a zeroed section through those that have contents in the file.
bool elf_next_section(const struct elf_file *file, struct elf_section *section);
// The section as it is stored; empty if there is none of that name.
struct bytes elf_section_named(const struct elf_file *file, const char *name);
struct bytes elf_section_bytes(const struct elf_file *file, const struct elf_section *section);

bool elf_has_code(const struct elf_file *file);
bool elf_has_symbols(const struct elf_file *file);
bool elf_has_debug_info(const struct elf_file *file);

// The caller frees it.
char *build_id_text(struct bytes build_id);
