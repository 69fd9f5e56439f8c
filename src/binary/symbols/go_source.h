// Go's runtime prints stacks with lines and inlined calls, so even a stripped program has them.
#pragma once

#include "base/intern.h"
#include "binary/elf/go_table.h"
#include "binary/symbols/routine.h"

// The name at an address of a table whose image is in memory; "" if none starts there.
const char *go_name_at(const struct go_table *table, uint64_t address);

// Gives the routine its place, its lines and its inlined calls, with all their callees.
void go_add_source(const struct go_table *table, const struct go_function *function,
		   struct intern_pool *strings, struct routine *routine);
