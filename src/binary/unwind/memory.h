// The stack that a walk may read: a copy of its top, and optionally a way to ask for more.
#pragma once

#include "base/reader.h"

struct stack_memory {
	uint64_t start; // the stack pointer when the copy was made
	struct bytes copy;
	bool (*read_beyond)(void *context, uint64_t address, uint64_t *word);
	void *context;
};

static inline bool stack_read(const struct stack_memory *memory, uint64_t address, uint64_t *word)
{
	uint64_t inside = address - memory->start;
	if (inside >= memory->copy.size || memory->copy.size - inside < sizeof(*word))
		return memory->read_beyond && memory->read_beyond(memory->context, address, word);
	memcpy(word, memory->copy.data + inside, sizeof(*word));
	return true;
}
