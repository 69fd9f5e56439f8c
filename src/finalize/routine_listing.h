// Makes the listing of a function's machine code, with its lines and the names of its targets.
#pragma once

#include "finalize/references.h"
#include "store/result/code.h"

struct routine_lister {
	struct binary *binary;
	const struct routine *routine;
	const code_reference_list *references;
	uint32_t (*source_file)(void *context, const char *path); // its index in the profile
	void *context;
};

// Whether the file holds the range, and a result could.
bool routine_can_list(const struct binary *binary, struct address_range range);
// If so, replaces the listing by that of one of the routine's ranges, or of a part of one.
bool routine_list(const struct routine_lister *lister, struct address_range range,
		  struct code_listing *listing);
