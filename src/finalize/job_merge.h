// The merging of a job's parts, shared by the job*.c files alone. Each part is read as a result of
// its own, with its own pauses and tasks, and is then renumbered into the whole.
#pragma once

#include "finalize/recording.h"

struct job_part {
	struct profile profile;
	struct recording recording;
	uint64_t delay_ns; // from the start of the job to its own
};

// A change in how many ranks are running, and how many of those are paused.
struct rank_shift {
	uint64_t time_ns;
	int running, paused;
};

struct job_merge {
	struct profile *profile;
	struct recording *recording;
	struct map origin_by_identity, stack_by_parts, span_name_by_parts, known_symbols;
	struct intern_pool keys;
	VEC(struct sample_table) runs; // the samples of each rank, renumbered
	VEC(struct rank_shift) shifts;
	VEC(uint64_t) ends_ns;	    // of each rank; UINT64_MAX if its part cannot be read
	VEC(struct interval) marks; // an end of UINT64_MAX is that of the job
};

// Takes in the stacks, threads, spans, labels, streams and samples of the profile's last rank.
struct error *merge_tables(struct job_merge *merge, const struct job_part *part);
// Puts the sites, spans and samples of all parts in order.
struct error *finish_tables(struct job_merge *merge);

// Takes in the part's facts, pauses and marks.
void merge_facts(struct job_merge *merge, const struct job_part *part);
void finish_facts(struct job_merge *merge);
