// Joins samples with what went on at their time: drops those in a pause, and gives the others their
// task, frame and region. Times and indexes here are the profile's.
#pragma once

#include "finalize/layer.h"
#include "finalize/timeline.h"

// Another thread took part in the run of a region that began at this time.
struct region_member {
	uint64_t begin_ns;
	uint32_t span_name, thread;
};

// Changes each sample of the trace that is kept. `time_ns` is when its stack was taken.
struct amendment {
	void (*amend)(void *context, struct sample *sample, uint64_t time_ns);
	void *context;
};

// Zero, with the first two set, is ready.
struct stamper {
	struct profile *profile;
	const struct timeline *timeline;
	VEC(struct region_member) members;
	VEC(struct amendment) amendments;

	bool is_ready; // the rest is set
	// A task's value is its span name; that of a frame or region, 1 + the index of its span.
	struct layer tasks, frames, regions, marks;
	VEC(uint32_t) team_of_span; // how many threads took part in a region's run

	VEC(struct sample) added, early; // the early ones last, and have yet to be cut to pieces
	uint64_t lasting_count, piece_count, long_pieces; // so far, to bound what a trace can ask
};

void stamper_deinit(struct stamper *stamper);

// Once the timeline is finished and all spans are there: puts them in order.
void stamper_prepare(struct stamper *stamper);
// In any order, before or after that. One that lasts is cut to pieces as below.
void stamper_add(struct stamper *stamper, struct sample sample);
// Stamps the profile's mixed samples, and puts those that were added among them.
struct error *stamper_finish(struct stamper *stamper);

// For an analysis that has to know where its samples that last will lie. The stamper must be ready.

// Fills in the task, frame and region at a time. Lowers `until_ns`, unless that is NULL, to when
// one of them changes.
void stamp_sample(const struct stamper *stamper, struct sample *sample, uint64_t time_ns,
		  uint64_t *until_ns);
// Where something ends that is said to last until `end_ns`, if that is to be believed.
uint64_t plausible_end(struct stamper *stamper, uint64_t begin_ns, uint64_t end_ns);
// Adds a sample for each piece, up to a plausible end, that lies in one task, frame, region and
// mark, and outside the pauses. One of TIMING_SHARED keeps the stamps that it has.
void stamper_add_pieces(struct stamper *stamper, struct sample piece, uint64_t begin_ns,
			uint64_t end_ns);
