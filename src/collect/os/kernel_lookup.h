// Asks the running kernel which function an address is in. A profile has a few hundred of them,
// and to list all the others costs as much as sampling a busy CPU for ten seconds.
#pragma once

#include "collect/os/kernel_symbols.h"

struct kernel_lookup;

// NULL before Linux 5.13, and without CAP_BPF and CAP_PERFMON.
struct kernel_lookup *kernel_lookup_open(void);
void kernel_lookup_free(struct kernel_lookup *lookup);

// The names last as long as the lookup.
bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address,
			struct kernel_symbol *symbol);
