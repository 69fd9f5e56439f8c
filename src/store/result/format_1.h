// Opens a database of format 1. Nothing else knows what that was like.
#pragma once

#include "store/result/table_loader.h"

// Fills the loader's contents as today's tables would, and verifies the checksum. Waits are left
// among the samples of CPU time, for profile_deal_samples.
struct error *load_format_1(struct table_loader *loader);
