#include "base/intern.h"

#include <xxhash.h>

void intern_pool_deinit(struct intern_pool *pool)
{
	vec_for_each(entry, &pool->entries)
		free(entry->bytes);
	vec_deinit(&pool->entries);
	map_deinit(&pool->by_hash);
}

uint32_t intern_bytes(struct intern_pool *pool, const void *bytes, size_t size)
{
	uint32_t fresh = (uint32_t)pool->entries.count, number;
	// Different bytes with one hash take the keys that follow it.
	for (uint64_t key = XXH3_64bits(bytes, size);
	     (number = map_intern(&pool->by_hash, key, fresh)) != fresh; key++) {
		const struct interned *known = &pool->entries.items[number];
		if (known->size == size && (!size || memcmp(known->bytes, bytes, size) == 0))
			return number;
	}
	char *copy = xcalloc(size + 1, 1);
	if (size)
		memcpy(copy, bytes, size);
	return (uint32_t)vec_push(&pool->entries, (struct interned){copy, size});
}

const char *intern_string(struct intern_pool *pool, const char *text)
{
	uint32_t number = intern_bytes(pool, text, strlen(text));
	return pool->entries.items[number].bytes;
}
