// How an analysis takes part in finalization. The least one has a layout, and a `take` that calls
// intake_add_sample: its samples then get tasks, pauses, thread names, jobs and symbols like all.
#pragma once

#include "finalize/intake.h"

// For each index of one rank's profile, that of its job's.
struct renumbering {
	uint32_t *frames, *stacks, *span_names;
	uint32_t streams[MOST_STREAMS];			  // NO_INDEX for one too many
	uint32_t processes, threads, spans, label_values; // these are only added to it
};

// The steps are in their order, and any may be NULL. Every analysis takes them for every result,
// and none may count on another's having been first.
struct analysis_finalization {
	// The kinds of record that it has defined, up to a NULL; or NULL.
	const struct trace_layout *const *layouts;

	// For each trace. `state` is its own, and starts as this many bytes of zeros.
	size_t state_bytes;
	// Sees each record other than a frame, stack or sample, after the intake itself.
	void (*take)(void *state, struct intake *intake, const struct trace_record *record);
	// The trace is read and its pauses are known. The last chance to add spans.
	void (*add_spans)(void *state, struct intake *intake);
	// The spans are final. The last chance to add samples.
	void (*add_samples)(void *state, struct intake *intake);
	void (*deinit)(void *state);

	// For each rank of a job, to take over what is neither a stream, a label nor a span.
	void (*merge)(struct profile *job, const struct profile *rank,
		      const struct renumbering *to);
	// The keys of its info that are summed over the ranks, up to a NULL; or NULL.
	const char *const *summed_keys;

	// Sets `is_read` for each function whose machine code its figures depend on, so that the
	// result keeps that.
	void (*mark_read_code)(const struct profile *profile, bool *is_read);
	// Once: each stream has its own samples, and each frame its name.
	struct error *(*finish)(struct profile *profile);
};

// Up to a NULL.
extern const struct analysis_finalization *const analysis_finalizations[];

#define for_each_finalization(each)                                                                \
	for (const struct analysis_finalization *const *each##_at = analysis_finalizations,        \
						       *(each);                                    \
	     ((each) = *each##_at); each##_at++)

// Whether the info of that key is a running total: ranks add up, and a ring buffer takes its part.
bool info_is_a_sum(const char *key);
