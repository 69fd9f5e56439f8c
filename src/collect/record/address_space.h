// The executable mappings of one process. The kernel reports no unmapping, so a mapping lasts until
// another takes its place.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct code_module;

struct mapping {
	uint64_t start, end;
	uint64_t bias; // an address less its offset in the module
	struct code_module *module;
};

// Zero is empty.
struct address_space {
	VEC(struct mapping) mappings; // in order, without overlaps
};

void address_space_deinit(struct address_space *space);
void address_space_copy(struct address_space *to, const struct address_space *from);

// Returns whether that changed anything.
bool address_space_map(struct address_space *space, struct mapping mapping);
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
