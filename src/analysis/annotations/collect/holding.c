#include "analysis/annotations/collect/holding.h"

#include "base/sort.h"

enum { MOST_HELD = 1 << 18 };

// What a key stands for.
enum slot { SLOT_NESTED, SLOT_KEYED, SLOT_FRAME, SLOT_LAST, SLOT_HIGHEST, SLOT_SYNC_NAME };

void holding_deinit(struct holding *h)
{
	vec_deinit(&h->held);
	map_deinit(&h->held_by_key);
	map_deinit(&h->open_frames);
}

static uint64_t key_of(enum slot slot, uint32_t process, const struct trace_annotation *a)
{
	uint64_t owner = slot == SLOT_NESTED ? a->thread : map_pair(process, a->domain);
	uint64_t subject = a->type == ANNOTATION_COUNTER ? a->name : a->key;
	return hash_u64(hash_u64(subject + 1) + owner) + slot;
}

static void store(struct holding *h, uint32_t process, const struct trace_annotation *a)
{
	if (a->type == ANNOTATION_FRAME_BEGIN && h->open_frames.count < MOST_HELD)
		map_put(&h->open_frames, key_of(SLOT_FRAME, process, a), 0);
	else if (a->type == ANNOTATION_FRAME_END)
		map_remove(&h->open_frames, key_of(SLOT_FRAME, process, a));
	h->store(h->context, a);
}

static struct held *find(const struct holding *h, uint64_t key)
{
	uint32_t index = map_get(&h->held_by_key, key);
	return index == MAP_NONE ? NULL : &h->held.items[index];
}

static void forget(struct holding *h, struct held *held)
{
	uint64_t key = held->key;
	*held = h->held.items[--h->held.count];
	map_put(&h->held_by_key, held->key, (uint32_t)(held - h->held.items));
	map_remove(&h->held_by_key, key);
}

// It replaces any other with its key.
static void hold(struct holding *h, uint64_t key, uint32_t process,
		 const struct trace_annotation *a)
{
	if (h->held.count == MOST_HELD)
		holding_release(h);
	uint32_t index = map_intern(&h->held_by_key, key, (uint32_t)h->held.count);
	vec_resize(&h->held, MAX(h->held.count, (size_t)index + 1));
	h->held.items[index] = (struct held){key, ++h->last_order, process, *a};
}

// Wherever the pairing is not plain, the annotations are stored, and finalization does it.
static void take_begin(struct holding *h, enum slot slot, uint32_t process,
		       const struct trace_annotation *begin)
{
	uint64_t key = key_of(slot, process, begin);
	struct held *earlier = find(h, key);
	if (earlier) {
		store(h, earlier->process, &earlier->annotation);
		forget(h, earlier);
	}
	// The next end is that of the frame which is open already.
	if (slot == SLOT_FRAME &&
	    (map_get(&h->open_frames, key) != MAP_NONE || h->open_frames.count == MOST_HELD))
		store(h, process, begin);
	else
		hold(h, key, process, begin);
}

static void take_end(struct holding *h, enum slot slot, uint32_t process,
		     const struct trace_annotation *end)
{
	struct held *held = find(h, key_of(slot, process, end));
	const struct trace_annotation *begin = held ? &held->annotation : NULL;
	// Several threads may be inside one event.
	if (begin && begin->time_ns <= end->time_ns &&
	    (begin->thread == end->thread || begin->type != ANNOTATION_EVENT_BEGIN))
		forget(h, held);
	else
		store(h, process, end);
}

static void take_latest(struct holding *h, enum slot slot, uint32_t process,
			const struct trace_annotation *a)
{
	uint64_t key = key_of(slot, process, a);
	const struct held *known = find(h, key);
	if (!known || known->annotation.time_ns <= a->time_ns)
		hold(h, key, process, a);
}

static double value_of(const struct trace_annotation *counter)
{
	double value;
	memcpy(&value, &counter->key, sizeof(value));
	return value;
}

static void take_counter(struct holding *h, uint32_t process, const struct trace_annotation *a)
{
	uint64_t key = key_of(SLOT_HIGHEST, process, a);
	const struct held *highest = find(h, key);
	if (!highest || !(value_of(&highest->annotation) >= value_of(a)))
		hold(h, key, process, a);
	take_latest(h, SLOT_LAST, process, a);
}

void holding_take(struct holding *h, uint32_t process, const struct trace_annotation *a,
		  bool is_paused)
{
	if (!is_paused) {
		holding_release(h);
		store(h, process, a);
		return;
	}
	switch (a->type) {
	case ANNOTATION_TASK_BEGIN:
		take_begin(h, SLOT_NESTED, process, a);
		break;
	case ANNOTATION_TASK_END:
		take_end(h, SLOT_NESTED, process, a);
		break;
	case ANNOTATION_KEYED_BEGIN:
	case ANNOTATION_EVENT_BEGIN:
		take_begin(h, SLOT_KEYED, process, a);
		break;
	case ANNOTATION_KEYED_END:
		take_end(h, SLOT_KEYED, process, a);
		break;
	case ANNOTATION_FRAME_BEGIN:
		take_begin(h, SLOT_FRAME, process, a);
		break;
	case ANNOTATION_FRAME_END:
		take_end(h, SLOT_FRAME, process, a);
		break;
	case ANNOTATION_COUNTER:
		take_counter(h, process, a);
		break;
	case ANNOTATION_SYNC_NAME:
		take_latest(h, SLOT_SYNC_NAME, process, a);
		break;
	case ANNOTATION_MARKER:
		break;
	default:
		store(h, process, a);
	}
}

ORDER_BY(compare_held, struct held, order)

void holding_release(struct holding *h)
{
	if (!h->held.count)
		return;
	vec_sort_stable(&h->held, compare_held);
	vec_for_each(held, &h->held) {
		map_remove(&h->held_by_key, held->key);
		store(h, held->process, &held->annotation);
	}
	h->held.count = 0;
}
