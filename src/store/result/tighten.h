// Makes a result smaller in ways that are too slow for one of millions of samples.
#pragma once

#include "store/result/profile.h"

// For a finished profile. Its stacks may get other indexes.
struct error *profile_tighten(struct profile *profile);
