// Tells spinning and the overhead of threading runtimes from effective work, by the stack.
#pragma once

#include "store/result/profile.h"

enum effort { EFFORT_EFFECTIVE, EFFORT_SPIN, EFFORT_OVERHEAD };

// An enum effort for each stack. The caller frees it.
uint8_t *efforts_of_stacks(const struct profile *profile);
// Marks the functions that only their machine code tells to be spinning or not.
void mark_code_judged_for_effort(const struct profile *profile, bool *is_read);
