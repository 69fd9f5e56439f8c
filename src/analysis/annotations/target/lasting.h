// Objects that last as long as the process, found by a key. There is no lock and no malloc: ITT is
// called from inside allocators, and a fork may come at any moment.
#pragma once

#include <stddef.h>

enum lasting_kind {
	LASTING_NAME,
	LASTING_EVENT,
	LASTING_FUNCTION,
	LASTING_COUNTER,
	LASTING_COUNTER_HANDLE,
	LASTING_CLOCK,
};

struct lasting_key {
	enum lasting_kind kind;
	const void *bytes;
	size_t size;
};

// NULL if there is none.
void *lasting_find(struct lasting_key key);

// Fills in a zeroed object before any other thread can see it. `key` is a lasting copy of the key's
// bytes, followed by a NUL.
typedef void lasting_builder(void *object, const void *key);

// Finds the object, or makes it. NULL once their total size has reached a limit. Without a
// builder, a new one is zero.
void *lasting_get(struct lasting_key key, size_t object_bytes, lasting_builder *build);
