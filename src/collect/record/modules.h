// The files and other pieces of code that targets have mapped.
#pragma once

#include "base/listener.h"
#include "base/root.h"
#include "binary/unwind/table.h"
#include "collect/os/procfs.h"
#include "store/trace/writer.h"

// The kernel calls both by the first name.
#define VDSO_NAME "[vdso]"
#define VDSO_32_NAME "[vdso32]"

struct code_module {
	enum trace_module_type type;
	uint32_t id; // in the trace; 0 until a frame needs it
	char *path, *live_path, *root;
	uint64_t key;
	uint64_t modified_ns, mapped_bytes; // as in struct trace_module
	bool is_hidden;			    // in a root that the collector may not enter
	bool has_frames, is_mapped;	    // either keeps it from being swept away
	bool is_defined;		    // since the trace was last swept
	uint64_t segment;		    // of a ring buffer: the latest that defines it
	struct elf_image image;
	struct unwind_table table;
	const struct modules *owner;
	struct buffer copy; // that the image is of, if it was taken from another process
};

struct modules {
	struct trace_writer *trace;
	const struct unwind_arch *arch;
	struct debug_frame_source debug_frames;
	VEC(struct code_module *) all;
	struct map by_key;
	VEC(struct code_module *) by_id; // NULL for an id that is free
	VEC(uint32_t) free_ids;
	uint64_t segment, oldest_segment;  // of a ring buffer: those that its window may reach
	VEC(int) fds;			   // by id; -1 for one that has none
	uint32_t unopened;		   // files, for want of a descriptor
	struct code_module *usual_vdso_32; // for processes whose own cannot be read; or NULL
	uint64_t missed;		   // files that could not be opened, for any reason
	struct held_roots roots;
};

void modules_init(struct modules *modules, struct trace_writer *trace,
		  const struct unwind_arch *arch);
void modules_deinit(struct modules *modules);

// Whether the kernel's name for a mapping is not that of a file.
bool modules_is_anonymous(const char *path);
// The module of a mapping that the thread made or had at `time_ns`; NULL for anonymous memory. A
// file is opened now, since it may be gone or replaced by the time that it is sampled.
struct code_module *modules_open(struct modules *modules, pid_t tid,
				 const struct mapping_event *mapping, int64_t time_ns);
// A module without a file. Equal names give the same one, except for dynamic code.
struct code_module *modules_named(struct modules *modules, enum trace_module_type type,
				  const char *name);

// These two are for one that is in no list of a `struct modules`.
void module_init_table(struct code_module *module, const struct modules *owner);
void module_free(struct code_module *module);
// Where descriptors run short, gives up the module's and pins its image instead.
void module_spare_descriptor(struct code_module *module);
// A new descriptor of the module's file, or of a copy if no path leads there any more; or -1.
int module_open_file(const struct code_module *module);
// Whether its path still leads to its file.
bool module_is_in_place(const struct code_module *module);
int modules_open_file_of(const struct modules *modules, uint64_t id);

// Defines the module in the trace on first use.
uint32_t module_id(struct modules *modules, struct code_module *module);
// Closes those that have no frames, are not in the trace and were not marked `is_mapped`, and
// clears the marks.
void modules_sweep(struct modules *modules);
// For a ring buffer, whose trace has been swept; and which has then begun a segment, and left some
// behind.
void modules_follow_sweep(struct modules *modules);
void modules_begin_segment(struct modules *modules, size_t left_behind);
// Puts into `fds` the files that finalization could not open by itself, and warns of any that
// lacked a descriptor.
void modules_finish(struct modules *modules, const struct listener *listener);
