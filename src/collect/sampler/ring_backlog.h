// Records that were copied out of a ring to make room in it, and wait for the merge.
//
// A sample takes its whole stack copy in a ring, but here only the part that is filled. If the
// backlog still grows old or large, it is thinned out: of each few samples of one thread and event,
// one is kept by lot, and weighs as much as all of them. So each thread keeps its exact total, and
// each stack its expected one.
#pragma once

#include "collect/sampler/block_pool.h"
#include "collect/sampler/ring_record.h"

#include <sys/queue.h>

// From block_alloc.
struct held_record {
	TAILQ_ENTRY(held_record) link;
	struct perf_record raw; // its body follows
	uint64_t source;	// the thread and event of a sample that may be thinned out; or 0
	int64_t time_ns;
	uint32_t weight;
};

TAILQ_HEAD(held_records, held_record);

// What a thread needs of its own to fill backlogs.
struct copier {
	struct block_pool *pool; // may be NULL
	struct buffer unwrapped;
};

// A thread that is preempted may be away for a second, so it copies without the lock, and its
// copies count only if no other thread has taken those records meanwhile.
struct ring_backlog {
	struct cpu_ring *ring;
	size_t step_bytes; // each time that it grows by this, it keeps half as many samples
	atomic_size_t bytes;
	atomic_bool found_ring_full;

	pthread_mutex_t lock; // guards the rest, and the ring's tail while it is open
	bool is_open, is_thinned;
	struct held_records held;
	struct held_record *
		*kept; // by a hash of the source: the sample that stands for its latest few
	int64_t oldest_ns;
	uint64_t lot;
};

// It must not move afterwards.
void ring_backlog_init(struct ring_backlog *backlog, struct cpu_ring *ring, size_t step_bytes);
void ring_backlog_deinit(struct ring_backlog *backlog);

// While it is open, the ring may be read only through it.
void ring_backlog_set_open(struct ring_backlog *backlog, bool is_open);
// Whether it is so large that the ring had better drop what comes next.
bool ring_backlog_is_full(const struct ring_backlog *backlog);
// Empties the ring into it, if it is open. Any thread may call this.
void ring_backlog_fill(struct ring_backlog *backlog, const struct record_layouts *layouts,
		       struct copier *copier);
// Appends all its records to `taken`, oldest first.
void ring_backlog_take(struct ring_backlog *backlog, struct held_records *taken);

// NULL if there is none.
struct held_record *held_records_pop(struct held_records *records);
void held_records_deinit(struct held_records *records);
