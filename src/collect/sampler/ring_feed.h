// One ring's records, one after another, from the ring itself or from its backlog.
#pragma once

#include "collect/sampler/ring_backlog.h"

struct listed_record {
	struct ring_record record;
	struct held_record *held; // NULL if it is still in the ring
	uint64_t end;		  // in the ring
};

struct ring_feed {
	VEC(struct listed_record) listed;
	size_t next;
	VEC(struct early_sample) early; // of some that are listed
	struct cpu_ring *ring;
	uint64_t taken_until, freed_until, listed_until, head; // positions in the ring
	uint64_t seen_head;				       // at the start of the last round
	struct copier copier;
	struct held_records held; // from the backlog, and older than what is in the ring
	bool uses_backlog, was_full;
	struct ring_backlog backlog;
};

// It must not move afterwards.
void ring_feed_init(struct ring_feed *feed, struct cpu_ring *ring, size_t backlog_step_bytes);
void ring_feed_deinit(struct ring_feed *feed);

// Lets other threads empty the ring into the backlog, or stops that. It must be refreshed then.
void ring_feed_use_backlog(struct ring_feed *feed, bool uses_backlog);
// Takes note of all that the kernel had written by `seen_head`, at least.
void ring_feed_refresh(struct ring_feed *feed, const struct record_layouts *layouts);
// Unwinds the samples up to that time, as recorder_walk_early does.
void ring_feed_walk_early(struct ring_feed *feed, const struct record_layouts *layouts,
			  int64_t until_ns, struct recorder *recorder, struct walker *walker,
			  struct walk *walk);

// The oldest record, valid until the feed is next used; NULL if there is none.
const struct ring_record *ring_feed_peek(struct ring_feed *feed,
					 const struct record_layouts *layouts);
// The same again.
static inline const struct ring_record *ring_feed_oldest(const struct ring_feed *feed)
{
	return &feed->listed.items[feed->next].record;
}
void ring_feed_drop(struct ring_feed *feed);
// Ends a round: frees all that was dropped, and forgets the walks that were not used.
void ring_feed_rest(struct ring_feed *feed);
