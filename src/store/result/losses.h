// A database may be all that is left of what a trace or a binary once held. These tell whether a
// profile that has just been made may take its place.
#pragma once

#include "store/result/profile.h"

// Whether the trace has lost something since `stored` was made. The sizes are the trace's, then.
bool trace_has_lost(const struct profile *stored, uint64_t stored_bytes, const struct profile *made,
		    uint64_t made_bytes);
// Whether the Kelvin that made `stored` got more out of the trace than this one did.
bool maker_knew_more(const struct profile *stored, uint64_t stored_bytes,
		     const struct profile *made, uint64_t made_bytes);
// Whether an earlier finalization could have known more, for all that `made` shows.
bool may_have_lost(const struct profile *made);
