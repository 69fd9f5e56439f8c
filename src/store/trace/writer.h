// Appends records to a trace. Compression and I/O happen on a thread of the writer's own, so that
// neither holds up the caller. Only one thread may call these functions.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "store/trace/record.h"
#include "store/trace/segments.h"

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

// The id that follows `*last`. Ids wrap around, and then pass over those that a ring buffer keeps.
uint32_t trace_next_id(struct trace_writer *writer, enum trace_kind kind, uint32_t *last);

// Appends a part of another trace, which must be whole blocks. Before any record.
void trace_writer_copy(struct trace_writer *writer, int fd, uint64_t offset, uint64_t end);
// For such a copy of a ring buffer.
void trace_writer_set_version(struct trace_writer *writer, uint32_t version);

// Makes it a ring buffer, before any record. The rest of these functions are only for one.
void trace_writer_keep_last(struct trace_writer *writer, struct trace_ring ring);
bool trace_is_ring(const struct trace_writer *writer);

// After a sweep, a record may refer only to what was defined since, or was named here before it.
void trace_keep(struct trace_writer *writer, enum trace_kind kind, uint32_t id);
// Every annotation up to `until_ns` must have been written.
void trace_sweep(struct trace_writer *writer, uint64_t until_ns);
// Whether the last sweep left it defined, as it does with the parts of what was named.
bool trace_has_kept(const struct trace_writer *writer, enum trace_kind kind, uint32_t id);
bool trace_needs_sweep(const struct trace_writer *writer);

// Begins a segment just after a sweep. Returns how many records that had to restate.
size_t trace_begin_segment(struct trace_writer *writer, uint64_t time_ns);
// Instead, for blocks that are already encoded: the next one begins a segment.
void trace_expect_segment(struct trace_writer *writer, uint64_t time_ns);
// Blocks are missing before that segment, so the earlier ones are of no more use.
void trace_expect_gap(struct trace_writer *writer);
