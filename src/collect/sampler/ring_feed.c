#include "collect/sampler/ring_feed.h"

#include "base/cleanup.h"
#include "base/macros.h"

enum {
	// Few enough to be still in the cache when they are taken.
	LISTED_AT_ONCE = 16,
	// The kernel reads the tail with each record, so it moves only by this part of the ring.
	FREEING_FRACTION = 16,
	CACHE_LINE_BYTES = 64,
};

void ring_feed_init(struct ring_feed *f, struct cpu_ring *ring, size_t backlog_step_bytes)
{
	*f = (struct ring_feed){.ring = ring};
	TAILQ_INIT(&f->held);
	ring_backlog_init(&f->backlog, ring, backlog_step_bytes);
}

void ring_feed_deinit(struct ring_feed *f)
{
	for (size_t i = 0; i < f->listed.count; i++)
		block_free(f->listed.items[i].held);
	vec_deinit(&f->listed);
	vec_deinit(&f->early);
	held_records_deinit(&f->held);
	buffer_deinit(&f->copier.unwrapped);
	ring_backlog_deinit(&f->backlog);
}

static void free_taken(struct ring_feed *f)
{
	if (f->freed_until != f->taken_until)
		perf_ring_free_up_to(&f->ring->ring, f->taken_until);
	f->freed_until = f->taken_until;
}

void ring_feed_rest(struct ring_feed *f)
{
	free_taken(f);
	for (size_t i = f->next; f->early.count && i < f->listed.count; i++) {
		struct early_sample *unused = take_pointer(&f->listed.items[i].record.early);
		if (unused)
			early_walk_deinit(&unused->walk);
	}
	f->early.count = 0;
	f->ring->upcoming = NULL;
}

void ring_feed_use_backlog(struct ring_feed *f, bool uses_backlog)
{
	ring_feed_rest(f);
	// Those that are still in the ring will be copied.
	while (f->listed.count > f->next && !vec_last(&f->listed).held)
		f->listed.count--;
	f->uses_backlog = uses_backlog;
	ring_backlog_set_open(&f->backlog, uses_backlog);
	ring_backlog_take(&f->backlog, &f->held);
	f->taken_until = f->freed_until = f->listed_until = f->head =
		perf_ring_tail(&f->ring->ring);
}

void ring_feed_refresh(struct ring_feed *f, const struct record_layouts *layouts)
{
	struct perf_ring *ring = &f->ring->ring;
	if (f->uses_backlog) {
		ring_backlog_fill(&f->backlog, layouts, &f->copier);
		ring_backlog_take(&f->backlog, &f->held);
		f->was_full = atomic_exchange(&f->backlog.found_ring_full, false);
	} else {
		f->head = MAX(f->head, f->seen_head);
		f->was_full = perf_ring_lacks_room(ring, f->head - f->freed_until, &layouts->timer);
	}
}

static bool list_next(struct ring_feed *f, const struct record_layouts *layouts)
{
	struct perf_record raw;
	struct held_record *held = held_records_pop(&f->held);
	// No more than one of those that have not been freed can wrap around.
	if (held)
		raw = held->raw;
	else if (!perf_ring_read(&f->ring->ring, &f->listed_until, f->head, &f->copier.unwrapped,
				 &raw))
		return false;
	struct perf_stamp stamp = perf_decode_stamp(&layouts->timer, &raw);
	vec_push(&f->listed, (struct listed_record){{raw, f->ring, (pid_t)stamp.pid,
						     (pid_t)stamp.tid, (int64_t)stamp.time_ns,
						     stamp.event_id, held ? held->weight : 1},
						    held,
						    f->listed_until});
	return true;
}

// Put off for as long as can be, which leaves it to a crew if there is one.
static void forget_taken(struct ring_feed *f)
{
	for (size_t i = 0; i < f->next; i++)
		block_free(f->listed.items[i].held);
	vec_drop_front(&f->listed, f->next);
	f->next = 0;
}

void ring_feed_walk_early(struct ring_feed *f, const struct record_layouts *layouts,
			  int64_t until_ns, struct recorder *recorder, struct walker *walker,
			  struct walk *walk)
{
	forget_taken(f);
	while (list_next(f, layouts))
		continue;
	vec_reserve(&f->early, f->listed.count); // so that none moves
	vec_for_each(listed, &f->listed) {
		struct early_sample *early = &f->early.items[f->early.count];
		if (listed->record.time_ns > until_ns)
			break;
		if (!ring_record_walk_early(&listed->record, layouts, recorder, walker, walk,
					    early))
			continue;
		listed->record.early = early;
		f->early.count++;
	}
}

static void prefetch(const void *start, size_t bytes)
{
	for (size_t at = 0; at < bytes + CACHE_LINE_BYTES - 1; at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)start + MIN(at, bytes - 1));
}

const struct ring_record *ring_feed_peek(struct ring_feed *f, const struct record_layouts *layouts)
{
	bool has_more = !TAILQ_EMPTY(&f->held) || f->listed_until != f->head;
	if (f->next == f->listed.count && has_more) {
		forget_taken(f);
		while (f->listed.count < LISTED_AT_ONCE && list_next(f, layouts))
			continue;
	}
	if (f->next == f->listed.count) {
		f->ring->upcoming = NULL;
		return NULL;
	}
	const struct ring_record *record = &f->listed.items[f->next].record;
	f->ring->upcoming = &record->raw;
	// Another thread may have written these, and other rings' records come first.
	if (record->early) {
		prefetch(record->early, sizeof(*record->early));
		prefetch(f->listed.items + f->next + 1, sizeof(struct listed_record));
	}
	return record;
}

void ring_feed_drop(struct ring_feed *f)
{
	struct listed_record *listed = &f->listed.items[f->next++];
	if (listed->record.early)
		early_walk_deinit(&listed->record.early->walk);
	if (listed->held)
		return;
	f->taken_until = listed->end;
	if (f->taken_until - f->freed_until >= f->ring->ring.data_bytes / FREEING_FRACTION)
		free_taken(f);
}
