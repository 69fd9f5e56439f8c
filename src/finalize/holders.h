// Moves the blame for a lock from the function that wraps its release to the one that held it.
#pragma once

#include "store/result/profile.h"

// For a profile whose frames have their names.
struct error *blame_callers_of_wrappers(struct profile *profile);
