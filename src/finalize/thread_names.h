// Gives a thread that was renamed a row for each name under which it has time.
#pragma once

#include "base/error.h"
#include "store/result/profile.h"

struct renaming {
	uint64_t since_ns;
	uint32_t thread;
	const char *name; // interned in the profile
};

typedef VEC(struct renaming) renaming_list;

// Call it last: whatever is joined by thread must have been joined.
struct error *split_threads_by_name(struct profile *profile, renaming_list *renamings);
