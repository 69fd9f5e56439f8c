// When the sampler of a collection is on.
//
// A pause switches the sampler off, unless a target uses ITT: then a resume is only a timestamp in
// its memory, so sampling goes on and finalize drops what fell in a pause.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct collection;

struct pauses {
	bool sampler_was_ever_off;
	bool were_sampled; // finalize drops those samples
};

// Takes in what the sampler and the libraries have, and returns the time up to which it did.
int64_t pauses_drain(struct collection *collection, bool reads_all);
// Returns the time from which the sampler is as the collection needs it.
int64_t pauses_fit_sampler(struct collection *collection, bool paused);
// Switches the sampler off for good, and returns when.
int64_t pauses_end_run(struct collection *collection, int64_t total_cpu_ns);
