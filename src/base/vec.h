// A growable array of any type. Zero is a valid empty one. Growing moves the items.
#pragma once

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

static inline void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t each)
{
	if (wanted <= *capacity && items)
		return items;
	size_t grown = *capacity + *capacity / 2 + 8;
	*capacity = wanted > grown ? wanted : grown;
	return xreallocarray(items, *capacity, each);
}

#define vec_reserve(vec, wanted)                                                                   \
	((vec)->items = vec_grow((vec)->items, &(vec)->capacity, wanted, vec_item_size(vec)))

// Appends the value, which may refer to the vector itself, and gives its index.
#define vec_push(vec, ...)                                                                         \
	({                                                                                         \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                   \
		vec_reserve(vec, (vec)->count + 1);                                                \
		(vec)->items[(vec)->count] = pushed_;                                              \
		(vec)->count++;                                                                    \
	})

// Sets the count; new items are zero.
#define vec_resize(vec, new_count)                                                                 \
	do {                                                                                       \
		size_t resized_ = (new_count);                                                     \
		vec_reserve(vec, resized_);                                                        \
		if (resized_ > (vec)->count)                                                       \
			memset((vec)->items + (vec)->count, 0,                                     \
			       (resized_ - (vec)->count) * vec_item_size(vec));                    \
		(vec)->count = resized_;                                                           \
	} while (0)

#define vec_last(vec) ((vec)->items[(vec)->count - 1])

// `item` is declared as a pointer to each item in turn. The vector must not grow meanwhile.
#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                     \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, vec_item_size(vec), compare)         \
			  : (void)0)

#define vec_deinit(vec)                                                                            \
	(free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

// Frees the vector at the end of its scope: scoped_vec VEC(int) numbers = {0};
#define scoped_vec __attribute__((cleanup(vec_release)))
static inline void vec_release(void *vec)
{
	void *items;
	memcpy(&items, vec, sizeof(items));
	free(items);
}

// The number of leading items whose `field` is at most `key`, in a vector sorted by that field.
#define vec_count_at_most(vec, field, key)                                                         \
	({                                                                                         \
		size_t low_ = 0, high_ = (vec)->count;                                             \
		while (low_ < high_) {                                                             \
			size_t middle_ = low_ + (high_ - low_) / 2;                                \
			if ((vec)->items[middle_].field <= (key))                                  \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})

// Fetches the first kilobyte of the items at once, where a search would wait for line after line.
#define vec_prefetch(vec) prefetch_bytes((vec)->items, (vec)->count *vec_item_size(vec))
static inline void prefetch_bytes(const void *bytes, size_t size)
{
	enum { LINE_BYTES = 64, MOST_BYTES = 1024 };
	for (size_t at = 0; at < size && at < MOST_BYTES; at += LINE_BYTES)
		__builtin_prefetch((const char *)bytes + at);
}

// Removes the first `dropped` items, and keeps the order of the rest.
#define vec_drop_front(vec, dropped)                                                               \
	do {                                                                                       \
		size_t dropped_ = (dropped);                                                       \
		(vec)->count -= dropped_;                                                          \
		if (dropped_)                                                                      \
			memmove((vec)->items, (vec)->items + dropped_,                             \
				(vec)->count * sizeof(*(vec)->items));                             \
	} while (0)
