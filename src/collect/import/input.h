// Reads a file or a pipe from front to back, through a window.
#pragma once

#include "base/byte_queue.h"

struct input {
	int fd;		 // not owned
	uint64_t offset; // of the next byte
	struct byte_queue window;
	int errnum; // of a read that failed
};

void input_deinit(struct input *input);

// The next `size` bytes, valid until the next call; NULL if there are fewer.
const uint8_t *input_peek(struct input *input, size_t size);
// Returns whether there were that many.
bool input_skip(struct input *input, uint64_t size);
// For a regular file.
bool input_seek(struct input *input, uint64_t offset);
// Writes all that is left to another file. Returns 0 or an errno value.
int input_copy_rest(struct input *input, int fd);
