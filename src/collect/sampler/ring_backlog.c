#include "collect/sampler/ring_backlog.h"

#include "base/macros.h"

// As step_bytes: a collector that is behind answers no command either.
#define STEP_NS NS_PER_SECOND

enum { MOST_STEPS = 6, KEPT_SLOTS = 2048, RECORDS_AT_ONCE = 8, WORD = sizeof(uint64_t) };

struct held_record *held_records_pop(struct held_records *records)
{
	struct held_record *first = TAILQ_FIRST(records);
	if (first)
		TAILQ_REMOVE(records, first, link);
	return first;
}

void held_records_deinit(struct held_records *records)
{
	while (!TAILQ_EMPTY(records))
		block_free(held_records_pop(records));
}

void ring_backlog_init(struct ring_backlog *b, struct cpu_ring *ring, size_t step_bytes)
{
	*b = (struct ring_backlog){ring, step_bytes, .lock = PTHREAD_MUTEX_INITIALIZER,
				   .lot = hash_u64((uint64_t)monotonic_ns())};
	TAILQ_INIT(&b->held);
}

void ring_backlog_deinit(struct ring_backlog *b)
{
	held_records_deinit(&b->held);
	free(b->kept);
}

void ring_backlog_set_open(struct ring_backlog *b, bool is_open)
{
	if (!b->kept && b->ring->use == RING_SAMPLES)
		b->kept = xcalloc(KEPT_SLOTS, sizeof(struct held_record *));
	pthread_mutex_lock(&b->lock);
	b->is_open = is_open;
	pthread_mutex_unlock(&b->lock);
}

bool ring_backlog_is_full(const struct ring_backlog *b)
{
	return b->bytes >= MOST_STEPS * b->step_bytes;
}

// With room for so much more after the first bytes of the record.
static struct held_record *copy_start(struct block_pool *pool, const struct perf_record *raw,
				      size_t bytes, size_t more_bytes)
{
	struct held_record *held = block_alloc(pool, sizeof(*held) + bytes + more_bytes);
	const uint8_t *body = memcpy(held + 1, raw->body.data, bytes);
	*held = (struct held_record){.raw = {raw->type, raw->misc, {body, bytes + more_bytes}},
				     .weight = 1};
	return held;
}

// A sample ends with the size of its copy, the copy, and how much of that is filled.
static struct held_record *copy_sample(struct block_pool *pool, const struct perf_record *raw,
				       struct bytes stack)
{
	if (!stack.size)
		return copy_start(pool, raw, raw->body.size, 0);
	size_t start = (size_t)(stack.data - raw->body.data);
	uint64_t filled = stack.size, size = (filled + WORD - 1) / WORD * WORD;
	struct held_record *held = copy_start(pool, raw, start + size, WORD);
	uint8_t *body = (uint8_t *)(held + 1);
	memcpy(body + start - WORD, &size, WORD);
	memcpy(body + start + size, &filled, WORD);
	return held;
}

static struct held_record *copy_record(struct block_pool *pool, const struct cpu_ring *ring,
				       const struct record_layouts *layouts,
				       const struct perf_record *raw)
{
	if (raw->type != PERF_RECORD_SAMPLE || ring->use != RING_SAMPLES)
		return copy_start(pool, raw, raw->body.size, 0);
	struct perf_stamp stamp = perf_decode_stamp(&layouts->timer, raw);
	struct perf_sample sample;
	if (!perf_decode_sample(record_layouts_find(layouts, stamp.event_id), raw, &sample))
		return copy_start(pool, raw, raw->body.size, 0);
	struct held_record *held = copy_sample(pool, raw, sample.stack);
	held->time_ns = (int64_t)stamp.time_ns;
	if (record_layouts_measure(layouts, &sample))
		held->source = map_pair(stamp.tid, (uint32_t)stamp.event_id);
	return held;
}

static size_t bytes_of(const struct held_record *record)
{
	return sizeof(*record) + record->raw.body.size;
}

// How many samples one may stand for, as of this one.
static uint32_t most_weight(struct ring_backlog *b, const struct held_record *sample)
{
	b->oldest_ns = MIN(b->oldest_ns ?: INT64_MAX, sample->time_ns);
	size_t steps =
		MAX(b->bytes / b->step_bytes, (size_t)((sample->time_ns - b->oldest_ns) / STEP_NS));
	return 1U << MIN(steps, (size_t)MOST_STEPS);
}

static bool wins_lot(struct ring_backlog *b, uint32_t among)
{
	b->lot += 0x9e3779b97f4a7c15;
	return hash_u64(hash_u64(b->lot)) % among == 0;
}

// Returns the record that is thinned out, if any. The n-th sample of a few replaces the one that
// stands for them with a chance of 1 in n, so each is as likely to be kept wherever they end.
static struct held_record *hold(struct ring_backlog *b, struct held_record *record)
{
	struct held_record *dropped = NULL;
	uint32_t most = record->source ? most_weight(b, record) : 1;
	if (most > 1) {
		struct held_record **kept = &b->kept[hash_u64(record->source) % KEPT_SLOTS];
		if (*kept && (*kept)->source == record->source && (*kept)->weight < most) {
			record->weight = ++(*kept)->weight;
			if (!wins_lot(b, record->weight))
				return record;
			dropped = *kept;
			TAILQ_REMOVE(&b->held, dropped, link);
			b->bytes -= bytes_of(dropped);
		}
		*kept = record;
		b->is_thinned = true;
	}
	b->bytes += bytes_of(record);
	TAILQ_INSERT_TAIL(&b->held, record, link);
	return dropped;
}

// Leaves in `copies` those that were not kept. False if the backlog is closed.
static bool commit(struct ring_backlog *b, uint64_t from, uint64_t to, struct held_record **copies,
		   size_t count)
{
	pthread_mutex_lock(&b->lock);
	bool is_open = b->is_open;
	if (is_open && perf_ring_tail(&b->ring->ring) == from) {
		perf_ring_free_up_to(&b->ring->ring, to);
		for (size_t i = 0; i < count; i++)
			copies[i] = hold(b, copies[i]);
	}
	pthread_mutex_unlock(&b->lock);
	return is_open;
}

void ring_backlog_fill(struct ring_backlog *b, const struct record_layouts *layouts,
		       struct copier *copier)
{
	struct perf_ring *ring = &b->ring->ring;
	uint64_t head = perf_ring_head(ring), from = perf_ring_tail(ring);
	if (from < head && perf_ring_lacks_room(ring, head - from, &layouts->timer))
		b->found_ring_full = true;
	for (bool goes_on = true; goes_on && from < head;) {
		struct held_record *copies[RECORDS_AT_ONCE];
		struct perf_record raw;
		size_t count = 0;
		uint64_t to = from;
		while (count < RECORDS_AT_ONCE &&
		       perf_ring_read(ring, &to, head, &copier->unwrapped, &raw))
			copies[count++] = copy_record(copier->pool, b->ring, layouts, &raw);
		goes_on = commit(b, from, to, copies, count);
		while (count)
			block_free(copies[--count]);
		uint64_t tail = perf_ring_tail(ring);
		goes_on &= tail != from;
		from = tail;
	}
}

void ring_backlog_take(struct ring_backlog *b, struct held_records *taken)
{
	pthread_mutex_lock(&b->lock);
	TAILQ_CONCAT(taken, &b->held, link);
	if (b->is_thinned)
		memset(b->kept, 0, KEPT_SLOTS * sizeof(struct held_record *));
	b->is_thinned = false;
	b->bytes = 0;
	b->oldest_ns = 0;
	pthread_mutex_unlock(&b->lock);
}
