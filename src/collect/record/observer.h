// How an analysis, or the link, follows a recording. Each hook may be NULL, and is called while
// what it names still exists.
#pragma once

#include "collect/record/schedule.h"

struct code_module;
struct live_process;
struct live_thread;
struct raw_sample;

// What a ring buffer is about to forget.
struct sweep {
	int64_t now_ns;
	int64_t stale_ns;    // no result will hold anything from before then
	bool forgets_frames; // the numbers of frames that are not in use will be given to others
};

struct observer {
	// An exec ends a process too. Its threads end after it.
	void (*process_ending)(void *state, struct live_process *process);
	void (*thread_ending)(void *state, struct live_thread *thread, int64_t time_ns);
	void (*mapped)(void *state, struct live_process *process, const struct code_module *module,
		       bool is_program);

	// The sampler has seen the thread in a new state, or still off its CPU.
	void (*seen)(void *state, struct live_thread *thread, enum run_state run_state,
		     int64_t time_ns);
	// Just before it is seen blocked, if the sampler takes a sample at each switch.
	void (*blocking)(void *state, struct live_thread *thread, const struct raw_sample *sample);
	// A sampler that polls has read that it was kept from a CPU for this long since the last
	// reading.
	void (*delayed)(void *state, struct live_thread *thread, int64_t length_ns, int64_t now_ns);
	// One of Kelvin's libraries in it has waited for the collector, which answers now.
	void (*answered)(void *state, struct live_thread *thread, int64_t asked_ns);

	// After each drain of the sampler. Returns how long the next call can wait.
	int64_t (*tick)(void *state, int64_t now_ns);
	// All up to now is to be written: before a pause, a mark or the end.
	void (*flush)(void *state, int64_t now_ns);
	void (*resumed)(void *state, int64_t now_ns);

	// A ring buffer is swept. Ids of the trace that are held beyond now, other than those of
	// live threads and processes, must be named to trace_keep(), and the rest forgotten.
	void (*keep)(void *state, const struct sweep *sweep);

	// For code that an analysis has put into a process in place of the program's own. The
	// first gives the module for a mapping of such code, and NULL for any other path. The
	// second is as in struct code_space.
	struct code_module *(*open_stand_in)(void *state, const char *path);
	bool (*find_original)(void *state, const struct live_process *process, uint64_t *pc,
			      int32_t *pushed_bytes);
};

struct observation {
	const struct observer *observer;
	void *state;
};

// Calls a hook of each observer of a struct tasks. The latest comes first, so the link has read a
// thread's last records by the time that the analyses hear of its end.
#define NOTIFY(tasks, hook, ...)                                                                   \
	do {                                                                                       \
		for (size_t left_ = (tasks)->observations.count; left_--;) {                       \
			const struct observation *each_ = &(tasks)->observations.items[left_];     \
			if (each_->observer->hook)                                                 \
				each_->observer->hook(each_->state, __VA_ARGS__);                  \
		}                                                                                  \
	} while (0)
