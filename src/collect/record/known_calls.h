// Finds the id of a stack by that of its callers and its innermost frame.
//
// Most stacks are the only callee of their parent, and got the next id. So each parent's first
// callee is kept in an array, where the steps of a walk lie side by side, and only the rest hashed.
#pragma once

#include "base/map.h"
#include "base/vec.h"

enum { KNOWN_CALLS_MOST_FIRSTS = 1 << 19 };

struct first_callee {
	uint32_t frame;
	uint32_t stack; // 0 if there is none
};

// Zero is empty.
struct known_calls {
	uint32_t base;			 // the first stack that was added
	VEC(struct first_callee) firsts; // by the parent, from that one on
	struct map others;
	size_t count;
};

static inline void known_calls_deinit(struct known_calls *calls)
{
	vec_deinit(&calls->firsts);
	map_deinit(&calls->others);
	calls->count = 0;
}

// MAP_NONE if it has not been added.
static inline uint32_t known_calls_get(const struct known_calls *calls, uint32_t parent,
				       uint32_t frame)
{
	uint32_t place = parent - calls->base;
	if (place < KNOWN_CALLS_MOST_FIRSTS) {
		if (place >= calls->firsts.count || !calls->firsts.items[place].stack)
			return MAP_NONE;
		if (calls->firsts.items[place].frame == frame)
			return calls->firsts.items[place].stack;
	}
	return map_get(&calls->others, map_pair(parent, frame));
}

// The call must be new, and its stack not 0.
static inline void known_calls_add(struct known_calls *calls, uint32_t parent, uint32_t frame,
				   uint32_t stack)
{
	if (!calls->count++)
		calls->base = stack;
	uint32_t place = parent - calls->base;
	if (place < KNOWN_CALLS_MOST_FIRSTS && place >= calls->firsts.count)
		vec_resize(&calls->firsts, (size_t)place + 1);
	if (place < KNOWN_CALLS_MOST_FIRSTS && !calls->firsts.items[place].stack)
		calls->firsts.items[place] = (struct first_callee){frame, stack};
	else
		map_put(&calls->others, map_pair(parent, frame), stack);
}
