// Appends records to a trace. Compression and I/O happen on a thread of the writer's own, so that
// neither holds up the caller. Only one thread may call these functions.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "store/trace/record.h"

struct trace_writer;

// Writes the header to fd, an empty file, and marks it live until close. It takes over fd.
struct error *trace_writer_open(int fd, struct trace_writer **out);
// Writes what is pending and frees the writer. Returns the first failure of any write.
struct error *trace_writer_close(struct trace_writer *writer);

void trace_write(struct trace_writer *writer, const struct trace_record *record);
// A record of a kind that an analysis has defined; see layout.h.
void trace_write_own(struct trace_writer *writer, const struct trace_layout *layout,
		     const void *fields);
// A whole block that is already encoded, which the writer takes over. Nothing may be pending.
void trace_write_payload(struct trace_writer *writer, struct buffer payload);
void trace_write_info(struct trace_writer *writer, const char *key, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

// Ends the current block, which then goes to the file soon.
void trace_writer_flush(struct trace_writer *writer);
// Also waits until it is there.
void trace_writer_sync(struct trace_writer *writer);

uint64_t trace_writer_stored_bytes(struct trace_writer *writer);
// The errno of the first write that failed, after which nothing more is stored; or 0.
int trace_writer_failure(struct trace_writer *writer);
