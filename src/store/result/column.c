#include "store/result/column.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/macros.h"

#include <string.h>
#include <zstd.h>

// Higher levels save a few per cent, and take longer than all the rest of finalizing.
enum { PACK_LEVEL = 1 };
// That is no matter for a small column.
enum { TIGHT_LEVEL = 9, MOST_TIGHT_BYTES = 256 << 10 };

static void pack_at_level(const struct buffer *plain, int level, struct buffer *packed)
{
	size_t room = ZSTD_compressBound(plain->size);
	scoped_free void *frame = xmalloc(room);
	size_t size = ZSTD_compress(frame, room, plain->data, plain->size, level);
	packed->size = 0;
	buffer_append(packed, frame, ZSTD_isError(size) ? 0 : size);
}

void pack_bytes(const struct buffer *plain, struct buffer *packed)
{
	pack_at_level(plain, PACK_LEVEL, packed);
}

void repack_tightly(struct buffer *packed)
{
	scoped(buffer) struct buffer plain = {0}, tight = {0};
	if (!packed->size || !unpack_bytes(packed, MOST_TIGHT_BYTES, &plain))
		return;
	pack_at_level(&plain, TIGHT_LEVEL, &tight);
	if (tight.size && tight.size < packed->size) {
		packed->size = 0;
		buffer_append(packed, tight.data, tight.size);
	}
}

bool unpack_bytes(const struct buffer *packed, size_t most, struct buffer *plain)
{
	plain->size = 0;
	unsigned long long size = ZSTD_getFrameContentSize(packed->data, packed->size);
	if (size > most ||
	    ZSTD_decompress(buffer_reserve(plain, size), size, packed->data, packed->size) != size)
		return false;
	plain->size = size;
	return true;
}

void pack_column(const struct buffer *plain, struct buffer *packed)
{
	packed->size = 0;
	if (plain->size &&
	    (*plain->data || memcmp(plain->data, plain->data + 1, plain->size - 1) != 0))
		pack_bytes(plain, packed);
}

// A value of up to 4 bytes, without the branch on each byte that mixed lengths would mispredict.
static inline uint64_t take_value(struct reader *in)
{
	uint32_t word = UINT32_MAX;
	if (in->left >= sizeof(word))
		memcpy(&word, in->next, sizeof(word));
	uint32_t last_bytes = ~word & 0x80808080;
	if (!last_bytes)
		return reader_uleb(in);
	size_t size = (size_t)__builtin_ctz(last_bytes) / 8 + 1;
	in->next += size;
	in->left -= size;
	word &= last_bytes ^ (last_bytes - 1);
	return (word & 0x7f) | (word >> 1 & 0x7f << 7) | (word >> 2 & 0x7f << 14) |
	       (word >> 3 & 0x7f << 21);
}

bool unpack_column(const struct buffer *packed, size_t count, uint64_t highest, uint64_t *values)
{
	if (!packed->size) {
		memset(values, 0, count * sizeof(*values));
		return true;
	}
	scoped(buffer) struct buffer plain = {0};
	if (!unpack_bytes(packed, count * MOST_VALUE_BYTES, &plain))
		return false;
	// Most columns have a byte for each value.
	if (plain.size == count) {
		uint8_t most = 0;
		for (size_t row = 0; row < count; row++) {
			values[row] = plain.data[row];
			most = MAX(most, plain.data[row]);
		}
		return most < 0x80 && most <= highest;
	}
	struct reader in = reader_of(plain.data, plain.size);
	for (size_t row = 0; row < count; row++) {
		values[row] = take_value(&in);
		if (values[row] > highest)
			return false;
	}
	return !in.overrun && !in.left;
}

struct error *error_damaged_result(const char *part)
{
	return error_with_hint(error_new("the result is damaged: cannot read its %s", part),
			       "rebuild it from its trace with 'kelvin -finalize -r DIR'");
}
