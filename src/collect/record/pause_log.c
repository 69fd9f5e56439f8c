#include "collect/record/pause_log.h"

#include "base/sort.h"

// With more changes than this waiting, samples are a small part of what is stored.
enum { MOST_CHANGES = 8192 };

void pause_log_deinit(struct pause_log *log)
{
	vec_deinit(&log->changes);
}

static void make_room(struct pause_log *log)
{
	vec_drop_front(&log->changes, log->next);
	log->next = 0;
	if (log->changes.count < MOST_CHANGES / 2)
		return;
	// Only the latest is kept, and nothing before it is known.
	struct pause_change latest = log->changes.items[0];
	vec_for_each(change, &log->changes) {
		if (change->time_ns >= latest.time_ns)
			latest = *change;
	}
	log->passed = latest;
	log->changes.count = 0;
}

void pause_log_add(struct pause_log *log, struct pause_change change)
{
	if (log->changes.count == MOST_CHANGES)
		make_room(log);
	if (change.time_ns < log->passed.time_ns)
		return;
	log->is_unsorted |= log->changes.count && change.time_ns < vec_last(&log->changes).time_ns;
	vec_push(&log->changes, change);
}

ORDER_BY(compare_changes, struct pause_change, time_ns)

bool pause_log_covers(struct pause_log *log, int64_t time_ns)
{
	if (log->is_unsorted) {
		vec_drop_front(&log->changes, log->next);
		vec_sort_stable(&log->changes, compare_changes);
		log->next = 0;
		log->is_unsorted = false;
	}
	while (log->next < log->changes.count && log->changes.items[log->next].time_ns <= time_ns)
		log->passed = log->changes.items[log->next++];
	return log->passed.pauses && log->passed.time_ns <= time_ns &&
	       time_ns < log->complete_until_ns;
}
