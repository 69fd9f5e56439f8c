// The process whose JIT files are read, and which files may pass for its own. The collector may be
// root and /tmp is open to all, so a name alone proves nothing.
#pragma once

#include "store/trace/writer.h"

#include <sys/stat.h>
#include <sys/types.h>

// Longer names are cut, and later symbols are dropped with a warning.
enum { JIT_MOST_NAME_BYTES = 4096, JIT_MOST_SYMBOLS = 1 << 23 };
// With a ring buffer, a file's reader starts afresh once it remembers this many.
enum { JIT_MOST_REMEMBERED = 1 << 17 };

struct jit_process {
	pid_t pid;
	pid_t own_pid;	    // in its own namespace
	uid_t users[4];	    // real, effective, saved and file system
	int64_t started_ns; // to within a clock tick
	int root_fd, tmp_fd;
	struct trace_writer *trace;
	uint32_t module;
	size_t symbol_count;
	struct error *warning;
};

void jit_process_init(struct jit_process *process, pid_t pid, struct trace_writer *trace,
		      uint32_t module);
void jit_process_deinit(struct jit_process *process);

// Opens a regular file of the process's user or root's, following no link on the way. `path` is
// absolute, as the process sees it. Otherwise gives -1, and a warning unless there is no such file.
int jit_process_open(struct jit_process *process, const char *path);
// Keeps the first warning, and frees later ones.
void jit_process_warn(struct jit_process *process, struct error *warning);

// `name` ends at its size or its first NUL. Writes nothing for an empty range or name.
void jit_process_write(struct jit_process *process, struct trace_symbol symbol, struct bytes name);

// When the file was last written, on the clock of the samples.
int64_t jit_modified_ns(const struct stat *status);
