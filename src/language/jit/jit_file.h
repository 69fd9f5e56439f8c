// Reads a file that another process is adding to, and estimates when each part of it was written.
#pragma once

#include "language/jit/jit_process.h"

// The longest line, or head of a record, that can be read.
enum { JIT_FILE_WINDOW = 1 << 16 };

struct jit_file {
	int fd;
	uint64_t offset; // of the first byte not yet taken
	// The bytes from `begin` to `end` were written between these two times.
	uint64_t begin, end;
	int64_t after_ns, until_ns;
	int64_t checked_ns; // when the file was last known to stop at `end`
};

// Takes entries from the front of `window`, which starts at file->offset, and adds their size to
// the offset. It is called again as long as it takes something.
typedef void jit_file_consumer(void *context, struct bytes window);

// Passes what is new to `consume`, but stops soon after `most_bytes` of it.
void jit_file_read(struct jit_file *file, const struct stat *status, int64_t now_ns,
		   uint64_t most_bytes, jit_file_consumer *consume, void *context);

// When the byte before `offset` was written, if the writing went on evenly. The last of the bytes
// that one call finds has the file's own time, which is right to a few milliseconds.
int64_t jit_file_written_ns(const struct jit_file *file, uint64_t offset);
