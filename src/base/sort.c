#include "base/sort.h"

#include "base/cleanup.h"

static void merge(char *left, char *right, const char *end, size_t each, char *spare,
		  int (*compare)(const void *, const void *))
{
	if (compare(right - each, right) <= 0)
		return;
	size_t left_bytes = (size_t)(right - left);
	const char *next = memcpy(spare, left, left_bytes), *spare_end = spare + left_bytes;
	for (; next < spare_end; left += each) {
		bool takes_right = right < end && compare(right, next) < 0;
		memcpy(left, takes_right ? right : next, each);
		right += takes_right ? each : 0;
		next += takes_right ? 0 : each;
	}
}

void sort_stable(void *items, size_t count, size_t each,
		 int (*compare)(const void *left, const void *right))
{
	scoped_free char *spare = xreallocarray(NULL, count, each);
	char *all = items;
	for (size_t run = 1; run < count; run *= 2) {
		for (size_t first = 0; first + run < count; first += 2 * run)
			merge(all + first * each, all + (first + run) * each,
			      all + MIN(first + 2 * run, count) * each, each, spare, compare);
	}
}
