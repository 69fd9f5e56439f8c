// Gives each distinct string, or run of bytes, a small dense number and one lasting copy.
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct interned {
	char *bytes; // followed by a NUL
	size_t size;
};

// Zero is an empty pool.
struct intern_pool {
	VEC(struct interned) entries;
	struct map by_hash;
};

void intern_pool_deinit(struct intern_pool *pool);

// Numbers count from 0 in order of first use.
uint32_t intern_bytes(struct intern_pool *pool, const void *bytes, size_t size);
// The pool's own copy, valid until deinit: equal strings give equal pointers.
const char *intern_string(struct intern_pool *pool, const char *text);

// The index in a vector of the item that the map `by_key` knows by `key`. For a new key, the item
// given last is evaluated and appended.
#define vec_intern(vec, by_key, key, ...)                                                          \
	({                                                                                         \
		uint32_t interned_ = map_intern(by_key, key, (uint32_t)(vec)->count);              \
		if (interned_ == (vec)->count)                                                     \
			vec_push(vec, __VA_ARGS__);                                                \
		interned_;                                                                         \
	})
