// Finds a module's file and its debug files. Only a file of the very same build is returned, unless
// the recording does not tell the build.
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "base/listener.h"
#include "base/root.h"
#include "binary/symbols/elf_file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

// What the collector recorded of a file.
struct file_identity {
	const char *path, *live_path, *root; // as in struct trace_module
	int fd;				     // not owned; -1 for none
	struct bytes build_id;
	uint64_t file_bytes, modified_ns;
	struct bytes image; // the contents, for code that has no file
	// Of a recording that does not tell the build, and otherwise zero: the size of the code's
	// mapping, and offsets for likeness_try. A file that the user gave is taken if it fits
	// them.
	uint64_t mapped_bytes;
	const uint64_t *offsets;
	size_t offset_count;
};

struct listed_file {
	const char *path, *build_id;
};

// Zero searches the system's places alone. Once filled, any number of threads may share it.
struct search_path {
	VEC(const char *) folders;
	VEC(struct listed_file) files; // the ELF files in those folders
	struct intern_pool strings;
	struct held_roots roots; // not owned
	const struct listener *listener;
	bool offline; // ask no server
};

void search_path_deinit(struct search_path *search);

// Adds a folder or one file. "DIR/**" includes the folders below DIR.
struct error *search_path_add(struct search_path *search, const char *text);
// Adds one file, if it is an ELF file.
void search_path_add_file(struct search_path *search, const char *path);

struct file_search {
	const struct search_path *path;
	const struct file_identity *wanted;
	char *rejected; // the first file of another build that was met; the caller frees it
};

// What .gnu_debuglink says.
struct debug_link {
	const char *name; // NULL if there is none
	uint32_t checksum;
};

struct debug_link debug_link_parse(struct bytes section);

// Whether the file will do. The descriptor stays the caller's.
typedef bool file_judge(void *context, int fd);
// Shows the judge, unchecked, each file that find_debug_file would consider, until one will do.
void try_debug_files(struct file_search *search, struct debug_link link, file_judge *judge,
		     void *context);

// Each leaves `found` zero if there is none.
void find_module_file(struct file_search *search, struct elf_file *found);
// One with debug information, or failing that, with symbols. `module` may be zero.
void find_debug_file(struct file_search *search, const struct elf_file *module,
		     struct elf_file *found);
// The file of debug information that dwz made `debug` share with others.
void find_shared_debug_file(struct file_search *search, const struct elf_file *debug,
			    const char *name, struct bytes build_id, struct elf_file *found);
typedef bool unit_test(const struct elf_file *file, uint64_t unit_id);
// A package of .dwo files that holds a unit. `program` is the module or its debug file.
void find_package_file(struct file_search *search, const struct elf_file *program, unit_test *holds,
		       uint64_t unit_id, struct elf_file *found);
// The .dwo file of a unit, in the target's own root or the user's folders. libdw looks elsewhere.
void find_split_file(struct file_search *search, const struct elf_file *program,
		     const char *built_as, unit_test *holds, uint64_t unit_id,
		     struct elf_file *found);
