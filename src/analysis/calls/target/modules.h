// The loaded modules that the collector has been asked about.
#pragma once

#include "analysis/calls/target/patch.h"

struct known_module {
	const void *headers; // tells modules apart; NULL for a free entry
	bool is_loaded;
	uint32_t plan_id;
	struct patched patched;
};

// Entries never move, so any thread may look through them.
extern struct known_module known_modules[];
extern _Atomic size_t known_module_count;
