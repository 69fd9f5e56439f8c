// The stack that a walk may read: a copy of its top, and optionally a way to ask for more.
#pragma once

#include "base/reader.h"

struct stack_memory {
	uint64_t start; // the stack pointer when the copy was made
	struct bytes copy;
	bool (*read_beyond)(void *context, uint64_t address, int64_t word_bytes, uint64_t *word);
	void *context;
	// Where there is no copy: what read_beyond has at hand, until its next call. May be NULL.
	const struct stack_memory *window;
};

// Just below the stack pointer, where a function may keep data, and no copy reaches.
static inline bool is_in_red_zone(uint64_t address, uint64_t sp)
{
	enum { RED_ZONE_BYTES = 128 };
	return sp - address - 1 < RED_ZONE_BYTES;
}

// A word has 4 or 8 bytes.
static inline uint64_t load_word(const uint8_t *bytes, int64_t word_bytes)
{
	uint64_t word = 0;
	if (word_bytes == sizeof(word))
		memcpy(&word, bytes, sizeof(word));
	else
		memcpy(&word, bytes, sizeof(uint32_t));
	return word;
}

static inline bool stack_read(const struct stack_memory *memory, uint64_t address,
			      int64_t word_bytes, uint64_t *word)
{
	uint64_t inside = address - memory->start;
	if (inside >= memory->copy.size || memory->copy.size - inside < (uint64_t)word_bytes)
		return memory->read_beyond &&
		       memory->read_beyond(memory->context, address, word_bytes, word);
	*word = load_word(memory->copy.data + inside, word_bytes);
	return true;
}
