// Tells whether a call comes back. Compilers put unrelated code after one that does not, and an
// edge to it would make a loop that is not there.
#pragma once

#include "base/map.h"
#include "binary/isa/code_image.h"

struct return_finder {
	const struct code_image *image;
	size_t *budget;
	struct map known; // by callee or slot
};

void return_finder_deinit(struct return_finder *finder);

// True unless the callee is shown not to return, by its code or, if it is imported, by its name.
bool call_returns(struct return_finder *finder, const struct instruction *call);
