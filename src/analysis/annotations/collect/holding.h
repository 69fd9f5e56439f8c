// Holds annotations back while the sampler is off. Of these only what outlasts the pause is stored:
// the tasks and frames that are still open, each counter's last and highest value, and the last
// name of each lock.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "store/trace/record.h"

struct held {
	uint64_t key, order;
	uint32_t process;
	struct trace_annotation annotation;
};

// Zero, with the first two set, is ready.
struct holding {
	void (*store)(void *context, const struct trace_annotation *annotation);
	void *context;

	VEC(struct held) held;
	struct map held_by_key;
	struct map open_frames; // whose begins were stored
	uint64_t last_order;
};

void holding_deinit(struct holding *holding);

// `is_paused` says that the collection has been paused ever since the annotation's time.
void holding_take(struct holding *holding, uint32_t process,
		  const struct trace_annotation *annotation, bool is_paused);
// Stores all that it holds.
void holding_release(struct holding *holding);
