// Finds all that refers to a module's code. It errs towards too many: a false reference can only
// keep a function from being counted.
#pragma once

#include "analysis/calls/collect/code_map.h"

// Sets the map's marks and transfers, and gives their reason to the functions that cannot be
// decoded or that the loader runs.
void references_find(struct code_map *map);
