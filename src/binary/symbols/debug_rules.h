// Fetches a module's .debug_frame, which may be compressed or in its debug file. A collection waits
// for this, so it asks no server, maps nothing, and reads little else.
#pragma once

#include "binary/elf/debug_frame.h"
#include "binary/symbols/search.h"

// `search` is a struct search_path.
debug_frame_finder find_debug_frame;
