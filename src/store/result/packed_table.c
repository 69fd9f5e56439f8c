#include "store/result/packed_table.h"

#include "base/cleanup.h"
#include "store/result/column.h"

enum { MOST_COLUMN_BYTES = 256 << 20 };

static size_t number_bytes(const struct stored_field *field)
{
	return field->type == FIELD_U64 || field->type == FIELD_TIME ? sizeof(uint64_t)
								     : sizeof(uint32_t);
}

void pack_field(const struct stored_table *table, const struct stored_field *field,
		const uint8_t *rows, size_t count, struct buffer *packed)
{
	scoped(buffer) struct buffer plain = {0};
	uint64_t previous = 0;
	for (size_t row = 0; row < count; row++) {
		const void *value = rows + row * table->row_bytes + field->offset;
		if (field->type == FIELD_TEXT) {
			const char *text = *(const char *const *)value;
			buffer_append(&plain, text, strlen(text) + 1);
			continue;
		}
		uint64_t number = 0;
		memcpy(&number, value, number_bytes(field));
		if (field->type == FIELD_TIME)
			buffer_sleb(&plain, (int64_t)(number - previous));
		else
			buffer_uleb(&plain, number);
		previous = number;
	}
	pack_bytes(&plain, packed);
}

bool unpack_field(const struct stored_table *table, const struct stored_field *field,
		  const struct buffer *packed, struct intern_pool *strings, uint8_t *rows,
		  size_t count)
{
	scoped(buffer) struct buffer plain = {0};
	size_t most = field->type == FIELD_TEXT ? MOST_COLUMN_BYTES : count * MOST_VALUE_BYTES;
	bool is_absent = !packed->size; // and reads as zeros or empty texts
	if (!is_absent && !unpack_bytes(packed, most, &plain))
		return false;
	struct reader in = reader_of(plain.data, plain.size);
	uint64_t number = 0;
	for (size_t row = 0; row < count; row++) {
		void *value = rows + row * table->row_bytes + field->offset;
		if (field->type == FIELD_TEXT) {
			*(const char **)value = intern_string(strings, reader_string(&in));
			continue;
		}
		number = field->type == FIELD_TIME ? number + (uint64_t)reader_sleb(&in)
						   : reader_uleb(&in);
		memcpy(value, &number, number_bytes(field));
	}
	return is_absent || (!in.overrun && !in.left);
}
