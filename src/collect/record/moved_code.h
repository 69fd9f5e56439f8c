// Code that a program has copied onto other memory at the same address, to run it from huge pages.
// The kernel then no longer knows its file. A mapping gets an `origin` where the file is still
// loaded around it, and each page is compared with the file when it is first sampled.
#pragma once

#include "collect/record/address_space.h"
#include "collect/record/modules.h"

// What was found of one process's pages. Zero is empty.
struct moved_code {
	struct map is_same_by_page;
	struct mapping found;
};

void moved_code_deinit(struct moved_code *moved);

// The origin of a mapping that is about to enter the space of a live process, or none.
struct code_origin moved_code_find_origin(struct modules *modules, pid_t tid,
					  const struct address_space *space,
					  const struct mapping *mapping,
					  const struct mapping_event *event, int64_t time_ns);

// The mapping as it was before the move, if the code at the pc is its origin's; otherwise the one
// that was given. It lasts until the next call. A `tid` of 0 compares nothing.
const struct mapping *moved_code_resolve(struct moved_code *moved, pid_t tid,
					 const struct mapping *mapping, uint64_t pc);
