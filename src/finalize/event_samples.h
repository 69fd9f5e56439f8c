// While a result is made, the samples of events lie among the others, and get their tasks and
// names with them.
#pragma once

#include "store/result/profile.h"

// The last step: gives each event its own samples, scaled for its coverage, and settles its count.
// Until then, its `sample_count` is that of the trace.
struct error *separate_event_samples(struct profile *profile);
