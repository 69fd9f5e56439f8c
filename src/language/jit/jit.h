// Follows the files in which a process names its JIT code (/tmp/perf-PID.map and jitdump), and
// copies the names into the trace as they appear.
#pragma once

#include "language/jit/jit_pieces.h"
#include "store/trace/writer.h"

#include <sys/types.h>

struct jit_source;

// `pid` is as the collector sees it; `module` is the trace id of the process's dynamic code. Call
// it early: the process's own /tmp can be reached only while it lives.
struct jit_source *jit_source_new(pid_t pid, struct trace_writer *trace, uint32_t module);
void jit_source_free(struct jit_source *source);

// A process announces a jitdump by mapping it.
bool jit_is_dump_path(const char *path);
void jit_source_add_dump(struct jit_source *source, const char *path);

// For a name that came another way.
void jit_source_add_symbol(struct jit_source *source, struct trace_symbol symbol,
			   struct bytes name);

// Writes a symbol record for each entry that is new, up to a few milliseconds' worth. Call it
// about every 100 ms: entries without a time are dated between one call and the next.
// The last call, when the process has exited or the collection ends, writes all that is left.
void jit_source_read(struct jit_source *source, int64_t now_ns, bool is_last);

// Code for which a jitdump has unwind rules. It lasts until the next call on its source.
struct jit_ruled_code {
	const struct jit_piece *piece;
	int fd; // of the dump
	// Runtimes buffer their records. Unless a later one has come, other code may have replaced
	// it.
	bool is_certain;
};

// For the code that had the address at that time, or last if that is 0. It first reads what the
// dumps have gained, if they were last read before then.
bool jit_source_find_rules(struct jit_source *source, uint64_t address, int64_t time_ns,
			   struct jit_ruled_code *code);

// The first reason why names were left out or dated roughly, for the user; or NULL. The caller
// owns it.
struct error *jit_source_take_warning(struct jit_source *source);
