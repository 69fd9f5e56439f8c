// .debug_frame: unwind rules for a debugger, which are all that code built without asynchronous
// unwind tables has. No linker indexes it, so it is read whole (DWARF 5, section 6.4.1).
#pragma once

#include "base/root.h"
#include "binary/elf/eh_frame.h"

// About a million functions.
enum { DEBUG_FRAME_MOST_BYTES = 64 << 20 };

struct debug_frame_entry {
	uint64_t start;
	uint32_t offset;
};

// Zero is empty.
struct debug_frame {
	struct buffer section;
	uint8_t address_bytes;
	VEC(struct debug_frame_entry) entries; // sorted by start
};

// Indexes `section`, once the caller has filled it. It may come from the image's debug file.
void debug_frame_index(struct debug_frame *frames, const struct elf_image *image);
void debug_frame_deinit(struct debug_frame *frames);

// False if the entry is malformed.
bool debug_frame_get(const struct debug_frame *frames, size_t entry, struct fde *fde);

// A module, with its paths as in struct trace_module.
struct sought_rules {
	const struct elf_image *image;
	const char *path, *live_path, *root;
	struct held_roots roots;
};

// Fills the empty `section` from wherever the module's rules are, if anywhere. That takes
// libraries, so the collector is handed one.
typedef void debug_frame_finder(const void *search, const struct sought_rules *module,
				struct buffer *section);

struct debug_frame_source {
	debug_frame_finder *find; // NULL in the agent
	const void *search;
};
