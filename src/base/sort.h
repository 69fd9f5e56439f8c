// A sort that keeps equal items in their order, which qsort does not promise.
#pragma once

#include "base/macros.h"
#include "base/vec.h"

#include <stdbool.h>

// Runs that are in order already cost one comparison an item.
void sort_stable(void *items, size_t count, size_t each,
		 int (*compare)(const void *left, const void *right));

#define vec_sort_stable(vec, compare)                                                              \
	sort_stable((vec)->items, (vec)->count, vec_item_size(vec), compare)

// Defines a comparison for sorting items by one of their fields, the least first.
#define ORDER_BY(name, type, field)                                                                \
	static int name(const void *left, const void *right)                                       \
	{                                                                                          \
		return COMPARE(((const type *)left)->field, ((const type *)right)->field);         \
	}
