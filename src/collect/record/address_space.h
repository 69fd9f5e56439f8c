// The executable mappings of one process. The kernel reports no unmapping, so a mapping lasts until
// another takes its place.
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct code_module;

// The file whose code may have been copied into a mapping: see moved_code.h. Zero is none.
struct code_origin {
	struct code_module *module;
	uint64_t bias;
};

struct mapping {
	uint64_t start, end;
	uint64_t bias; // an address less its offset in the module
	struct code_module *module;
	struct code_origin origin;
};

// Zero is empty.
struct address_space {
	VEC(struct mapping) mappings; // in order, without overlaps
	struct code_module *program;  // which is never unloaded; NULL unless its exec was seen
};

void address_space_deinit(struct address_space *space);
void address_space_copy(struct address_space *to, const struct address_space *from);

// Returns whether that changed anything.
bool address_space_map(struct address_space *space, struct mapping mapping);
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
// The file code that a new mapping would cover, moved or not; or none.
struct code_origin address_space_origin_under(const struct address_space *space,
					      const struct mapping *mapping);
