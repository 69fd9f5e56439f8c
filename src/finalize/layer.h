// Stretches of time that nest and overlap, as tasks do, seen from above: at any moment, an owner
// has the value of its stretch that began last and has not ended.
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct stretch {
	uint64_t begin_ns, end_ns;
	uint32_t owner; // a thread or a process
	uint32_t value; // not 0
};

// Zero is empty.
struct layer {
	VEC(struct stretch) stretches;
	VEC(size_t) first_of_owner;
};

void layer_deinit(struct layer *layer);

// Of two that begin and end together, the one added later is on top.
void layer_add(struct layer *layer, struct stretch stretch);
// Call after adding, before asking.
void layer_flatten(struct layer *layer);

// Those of one owner. They are in order and do not overlap.
struct owned_stretches {
	const struct stretch *items;
	size_t count;
};

struct owned_stretches layer_stretches_of(const struct layer *layer, uint32_t owner);
// The value at a time, or 0. Lowers `until_ns`, unless that is NULL, to when that next changes.
uint32_t layer_at(const struct layer *layer, uint32_t owner, uint64_t time_ns, uint64_t *until_ns);
