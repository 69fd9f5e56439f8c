// When the sampler of a collection is on.
//
// A pause switches it off. But where a target uses ITT, a pause may last only microseconds, and a
// resume is only a timestamp in its memory. Sampling then goes on, and the samples are left out.
// Once such a pause has lasted, the sampler is switched off, and a resume rings the links' alarm.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct collection;

struct pauses {
	bool sampler_was_ever_off;
	bool were_sampled;
	bool has_warned;
	int64_t stays_on_until_ns; // at least, if a target may resume
	int64_t checked_ns;	   // when the targets were last found able to ring
};

// Takes in what the sampler and the libraries have, and returns the time up to which it did.
int64_t pauses_drain(struct collection *collection, bool reads_all);
// For a change that the collector makes. Returns the time from which it holds.
int64_t pauses_fit_sampler(struct collection *collection, bool paused);
// After each routine drain: switches the sampler as the targets' own pauses call for.
void pauses_follow(struct collection *collection);
// Then nothing is to be stored.
bool pauses_sampler_is_off(const struct collection *collection);
// Switches the sampler off for good, and returns when.
int64_t pauses_end_run(struct collection *collection, int64_t total_cpu_ns);
