#pragma once

#include <stdbool.h>

// Whether a name of -knob call-count-modules means the module that was loaded as `loaded_name` from
// the file at `path`. It may be a path or a pattern, and may leave out "lib", ".so" and versions.
bool module_name_matches(const char *typed, const char *loaded_name, const char *path);
