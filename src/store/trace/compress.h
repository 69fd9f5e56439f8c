#pragma once

#include "base/reader.h"

// Fills at most `plain.size` bytes with a zstd frame and returns its size, or 0 to store the block
// plain. The agent, which links no zstd, has its own definition.
size_t trace_compress(struct bytes plain, uint8_t *into);
