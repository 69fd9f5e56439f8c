// Shared by the files about aarch64.
#pragma once

#include "base/aarch64_word.h"
#include "base/macros.h"
#include "binary/isa/backend.h"

// Less than A64_BYTES if no instruction can start here.
static inline uint8_t aarch64_size(uint64_t address, struct bytes code)
{
	return (uint8_t)MIN(A64_BYTES - address % A64_BYTES, code.size);
}

// Fills in the operation and its width.
void aarch64_classify(uint32_t word, struct instruction *out);
size_t aarch64_format(uint64_t address, struct bytes code, struct buffer *text);
bool aarch64_find_table(const struct trail *trail, uint32_t jump, struct jump_table *table);
