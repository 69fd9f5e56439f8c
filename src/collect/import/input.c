#include "collect/import/input.h"

#include "base/file.h"
#include "base/macros.h"

#include <errno.h>
#include <unistd.h>

// Small enough to stay in the CPU's cache between reading and use.
enum { READ_BYTES = 1 << 18 };

void input_deinit(struct input *input)
{
	buffer_deinit(&input->window.buffer);
}

static size_t at_hand(const struct input *input)
{
	return byte_queue_front(&input->window).size;
}

static bool read_more(struct input *input)
{
	struct buffer *window = byte_queue_back(&input->window);
	ssize_t count =
		TEMP_FAILURE_RETRY(read(input->fd, buffer_reserve(window, READ_BYTES), READ_BYTES));
	if (count < 0)
		input->errnum = errno;
	else
		window->size += (size_t)count;
	return count > 0;
}

const uint8_t *input_peek(struct input *input, size_t size)
{
	while (at_hand(input) < size) {
		if (!read_more(input))
			return NULL;
	}
	return byte_queue_front(&input->window).data;
}

bool input_skip(struct input *input, uint64_t size)
{
	while (size && input_peek(input, 1)) {
		size_t step = MIN(size, at_hand(input));
		byte_queue_take(&input->window, step);
		input->offset += step;
		size -= step;
	}
	return !size;
}

bool input_seek(struct input *input, uint64_t offset)
{
	byte_queue_take(&input->window, at_hand(input));
	input->offset = offset;
	return lseek(input->fd, (off_t)offset, SEEK_SET) >= 0;
}

int input_copy_rest(struct input *input, int fd)
{
	for (const uint8_t *next; (next = input_peek(input, 1));
	     input_skip(input, at_hand(input))) {
		int errnum = write_all(fd, next, at_hand(input));
		if (errnum)
			return errnum;
	}
	return input->errnum;
}
