// A column of numbers as a result stores it: LEB128 values in one zstd frame.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/reader.h"

enum { MOST_VALUE_BYTES = 10 };

// Replaces `packed` by the compressed bytes.
void pack_bytes(const struct buffer *plain, struct buffer *packed);
// Packs a small frame again, with more effort.
void repack_tightly(struct buffer *packed);
// Replaces `plain`. False if the frame is damaged, or holds more than `most` bytes.
bool unpack_bytes(const struct buffer *packed, size_t most, struct buffer *plain);
// The same as pack_bytes, but a column of zeros takes no bytes at all.
void pack_column(const struct buffer *plain, struct buffer *packed);
// False unless the column holds exactly `count` values, none of them above `highest`.
bool unpack_column(const struct buffer *packed, size_t count, uint64_t highest, uint64_t *values);

// Says that the result's `part` cannot be read, and how to rebuild it.
struct error *error_damaged_result(const char *part);
