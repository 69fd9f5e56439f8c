// What the analysis of waits keeps during a collection.
//
// The sampler tells when each thread was off the CPU. Where it was comes from the sample of its
// switch, from a peek at it while it is blocked, or from the library's record of its call.
#pragma once

#include "analysis/waits/collect/off_cpu.h"
#include "analysis/waits/collect/sync_objects.h"
#include "collect/link/libraries.h"

struct thread_waits {
	struct off_cpu off_cpu;
	bool wants_peek, wants_reading; // it is in the list for that
	struct thread_clock read;	// as the run queue was last read
	// Its part in the latest run of a region while the sampler is off, which may outlast that.
	struct trace_episode held_member;
};

// A place in the code that makes a system call.
struct wait_site {
	uint32_t object;
	enum sync_type type; // SYNC_UNKNOWN until a peek has told
	uint64_t key;
	// Since frames were last forgotten: a thread has begun to wait there, or has waited at all.
	bool was_met, is_recent;
};

// What was not visible of the waits.
struct wait_limits {
	bool is_polled; // there are no switch records
	bool lacks_switch_stacks, lacks_peeks, lacks_run_queue;
	uint64_t dropped_calls;
	bool has_region_with_tasks;
	char *written; // the latest text, or NULL
};

struct waits {
	struct recorder *recorder;
	struct sync_objects objects;
	struct wait_limits limits;
	int64_t cut_ns; // when long waits were last written

	VEC(struct wait_site) sites;
	struct map site_by_frames;
	VEC(uint8_t) owner_by_frame; // whose code each is, for wait_stacks.c
	struct map holder_by_caller; // of frames, for release_stack

	struct pids unpeeked; // threads that have blocked since they were last looked at
	int64_t peeked_ns;

	struct pids unread; // threads that were woken since their run queue was read, in order
	int64_t read_ns;

	struct link_context *link; // NULL without the library
	int64_t now_ns;		   // a little ahead of the clock, as last read to check a record
	struct map frame_by_call;  // of regions, by their caller and body
};

static inline struct thread_waits *waits_of(struct live_thread *thread)
{
	void **state = &thread->analyses[COLLECTED_waits];
	if (!*state)
		*state = xmemdup(
			&(struct thread_waits){{thread->account.id, thread->known_since_ns}},
			sizeof(struct thread_waits));
	return *state;
}

// Writes the limits, if they have changed.
void waits_write_limits(void *state);

extern const struct target_library waits_library;
