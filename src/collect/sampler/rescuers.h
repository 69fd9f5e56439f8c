// Threads that empty the rings into their backlogs while the thread that collects is held up.
//
// Among many runnable threads, a microsecond of CPU time is paid for with a wait for each of them.
// So the rescuers do little, and take turns: each has a share of the CPU of its own, and has waited
// out its last look by the time of its next.
#pragma once

#include "collect/sampler/ring_feed.h"

enum { MOST_RESCUERS = 31 };

struct rescue_call {
	unsigned count; // at least; more come if those are late
	int64_t gap_ns; // between looks at the rings
	// Among a crowd, the scheduler may leave them all on the CPU with the longest queue.
	bool is_spread;
};

// Zero, with the first three set, has none.
struct rescuers {
	struct ring_feed *feeds;
	size_t feed_count;
	const struct cpus *cpus; // that they may use
	struct record_layouts layouts;
	struct rescuer *members; // each that is called starts up to two more
	bool has_started, was_called;

	atomic_uint state; // a futex
	atomic_uint wanted;
	atomic_bool is_spread;
	atomic_llong gap_ns, next_look_ns;

	struct errand errand;
	atomic_llong stepped_ns;
	atomic_uint errand_state; // a futex
	int64_t starved_ns;	  // when the thread that collects last waited long for a CPU, or 0
};

// Ends the threads. Records that they copied stay valid until the next.
void rescuers_end(struct rescuers *rescuers);
void rescuers_deinit(struct rescuers *rescuers);

// The first call takes note of the layouts, whose counters may not change later.
void rescuers_call(struct rescuers *rescuers, const struct record_layouts *layouts,
		   struct rescue_call call);
// Returns when the errand is finished. A caller that is starved of CPU time leaves it to the
// rescuers, of which each takes a step after its look.
void rescuers_run(struct rescuers *rescuers, struct errand errand);
// Tells them how long that caller has just waited beyond its wish.
void rescuers_see_wait(struct rescuers *rescuers, int64_t wait_ns, int64_t now_ns);
// Whether such a caller has lately been starved.
bool rescuers_see_starvation(const struct rescuers *rescuers, int64_t now_ns);
// They sleep until the next call. So many are started beforehand: once a crowd runs, that takes
// seconds.
void rescuers_stand_by(struct rescuers *rescuers, unsigned count);
