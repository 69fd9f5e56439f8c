#include "collect/import/ordering.h"

#include "base/macros.h"
#include "base/sort.h"

#include <assert.h>

enum { MOST_WAITING_BYTES = 1 << 29 };

void ordering_deinit(struct time_ordering *ordering)
{
	vec_for_each(entry, &ordering->waiting)
		free((void *)entry->record.body.data);
	vec_deinit(&ordering->waiting);
}

ORDER_BY(compare_times, struct timed_record, time_ns)

static size_t cost_of(const struct timed_record *entry)
{
	return sizeof(*entry) + entry->record.body.size;
}

// Delivers the oldest, until the rest are after the time and fit into the bytes.
static void release(struct time_ordering *o, uint64_t until_ns, size_t kept_bytes)
{
	vec_sort_stable(&o->waiting, compare_times);
	size_t kept = 0;
	vec_for_each(entry, &o->waiting) {
		if (entry->time_ns > until_ns && o->waiting_bytes <= kept_bytes) {
			o->waiting.items[kept++] = *entry;
			continue;
		}
		o->deliver(o->context, entry);
		o->waiting_bytes -= cost_of(entry);
		free((void *)entry->record.body.data);
	}
	o->waiting.count = kept;
	assert(kept || !o->waiting_bytes);
}

void ordering_add(struct time_ordering *o, struct timed_record record)
{
	if (!record.time_ns) {
		o->deliver(o->context, &record);
		return;
	}
	record.record.body.data = xmemdup(record.record.body.data, record.record.body.size);
	vec_push(&o->waiting, record);
	o->newest_ns = MAX(o->newest_ns, record.time_ns);
	o->waiting_bytes += cost_of(&record);
	if (o->waiting_bytes > MOST_WAITING_BYTES)
		release(o, 0, MOST_WAITING_BYTES / 2);
}

void ordering_end_round(struct time_ordering *o)
{
	release(o, o->settled_ns, SIZE_MAX);
	o->settled_ns = o->newest_ns;
}

void ordering_finish(struct time_ordering *o)
{
	release(o, UINT64_MAX, 0);
}
