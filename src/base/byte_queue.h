// Bytes that are appended at the end and taken from the front. Zero is empty.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

#include <assert.h>

struct byte_queue {
	struct buffer buffer;
	size_t taken;
};

static inline struct bytes byte_queue_front(const struct byte_queue *queue)
{
	size_t size = queue->buffer.size - queue->taken;
	return (struct bytes){size ? queue->buffer.data + queue->taken : NULL, size};
}

// The bytes stay in place until byte_queue_back is called.
static inline void byte_queue_take(struct byte_queue *queue, size_t size)
{
	assert(size <= queue->buffer.size - queue->taken);
	queue->taken += size;
}

// The buffer to append to.
static inline struct buffer *byte_queue_back(struct byte_queue *queue)
{
	struct bytes left = byte_queue_front(queue);
	// Moving no more than has been taken keeps the cost linear.
	if (queue->taken >= left.size) {
		if (left.size)
			memmove(queue->buffer.data, left.data, left.size);
		queue->buffer.size = left.size;
		queue->taken = 0;
	}
	return &queue->buffer;
}
