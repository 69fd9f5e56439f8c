// Collects into a result folder on this machine, for a Kelvin elsewhere to read.
#pragma once

#include "base/error.h"

extern const char standalone_usage[];

// `words` follow "collect", up to a NULL.
struct error *standalone_collect(char *const *words);
