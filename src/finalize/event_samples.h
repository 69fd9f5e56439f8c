// While a result is made, the samples of events lie among the others, and get their tasks and
// names with them.
#pragma once

#include "store/result/profile.h"

// Once the samples are dealt: scales those of each event for its coverage, and settles its count.
// Until then, its `sample_count` is that of the trace.
struct error *settle_events(struct profile *profile);
