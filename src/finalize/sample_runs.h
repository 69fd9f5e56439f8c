// Merges tables of samples, each in time order, in bounded memory.
#pragma once

#include "store/result/profile.h"

// A vector, for the macros of base/vec.h.
struct sample_runs {
	struct sample_table *items;
	size_t count, capacity;
};

void sample_runs_deinit(struct sample_runs *runs);

// Uses up the runs, whose indexes must be those of the profile, and makes its samples of them. A
// row's frame `n` becomes `frame_numbers[n]`.
struct error *sample_runs_merge(struct sample_runs *runs, const uint32_t *frame_numbers,
				struct profile *profile);
