// Reads machine code that a result does not keep from its module's file, if that is the same build.
#pragma once

#include "finalize/finalize.h"

// The options' search folders must last as long as it does.
struct code_finder code_finder_of(const struct finalize_options *options);
