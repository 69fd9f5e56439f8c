// A sampler, a recorder and a trace, working together from a start to an end.
#pragma once

#include "collect/link/link.h"
#include "collect/session/flight.h"
#include "collect/session/pauses.h"
#include "collect/session/sampler_choice.h"

// Zero is one that was never opened.
struct collection {
	struct trace_writer *trace; // NULL once closed
	struct recorder recorder;
	struct sampler *sampler;	  // NULL once ended
	struct links links;		  // may be offered before it is opened
	void *states[COLLECTED_ANALYSES]; // of the analyses that are on, and have any
	int64_t started_ns, flushed_ns;
	struct pauses pauses;
	struct flight flight; // may be set before it is opened
};

// Takes over trace_fd. Neither the collection nor the plan may move, and it needs deinit even
// after an error. Nothing is sampled until it starts.
struct error *collection_open(struct collection *collection, const struct sampling_plan *plan,
			      const bool analyses[COLLECTED_ANALYSES],
			      enum sampler_preference choice, int trace_fd);
void collection_deinit(struct collection *collection);

void collection_start(struct collection *collection);
// Takes in what the sampler has, and returns how long the next call can wait.
int64_t collection_work(struct collection *collection);

void collection_write_state(struct collection *collection, enum trace_change change,
			    const char *text, int64_t time_ns);

// As of now: a target may have paused or resumed it.
bool collection_is_paused(struct collection *collection);
// When these four return, a report sees everything up to them.
void collection_set_paused(struct collection *collection, bool paused);
void collection_mark(struct collection *collection, const char *label);
// The token, which may be NULL, tells a snapshot where to end.
void collection_store(struct collection *collection, const char *token);
// Ends one run of a program, and waits for the next, which the plan describes by now.
struct error *collection_run_again(struct collection *collection, int64_t total_cpu_ns);
// `why_partial` is NULL for an orderly end. Of the CPU time in `total_cpu_ns`, what the samples
// have not accounted for is added.
void collection_end(struct collection *collection, const char *why_partial, int64_t total_cpu_ns);

// Takes in the names that JIT compilers wrote as they ended, and closes the trace.
struct error *collection_close(struct collection *collection);
