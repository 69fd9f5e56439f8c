// A table with too many rows for SQLite. Each stored row holds a count of real ones, and for each
// field a compressed column of them: numbers in LEB128, times as differences, texts with NULs.
#pragma once

#include "store/result/schema.h"

enum { PACKED_CHUNK_ROWS = 1 << 16 };

void pack_field(const struct stored_table *table, const struct stored_field *field,
		const uint8_t *rows, size_t count, struct buffer *packed);
// Fills in the field of `count` rows. False if the column is damaged.
bool unpack_field(const struct stored_table *table, const struct stored_field *field,
		  const struct buffer *packed, struct intern_pool *strings, uint8_t *rows,
		  size_t count);
