#include "finalize/timeline.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"
#include "store/trace/format.h"

#include <errno.h>
#include <inttypes.h>

void timeline_deinit(struct timeline *timeline)
{
	vec_deinit(&timeline->changes);
	vec_deinit(&timeline->pauses);
	vec_deinit(&timeline->fresh_starts);
}

void note_count(struct profile *profile, const char *key, uint64_t count)
{
	scoped_free char *text = xasprintf("%" PRIu64, count);
	if (count)
		profile_set_info(profile, key, text);
}

void note_partial(struct profile *profile, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	scoped_free char *why = xvasprintf(format, args);
	va_end(args);
	const char *known = profile_info(profile, INFO_PARTIAL) ?: "";
	if (strstr(known, why))
		return;
	scoped_free char *all = xasprintf("%s%s%s", known, *known ? ", and " : "", why);
	profile_set_info(profile, INFO_PARTIAL, all);
}

uint64_t timeline_time(struct timeline *timeline, uint64_t time_ns)
{
	if (!timeline->started)
		timeline->start_ns = time_ns;
	timeline->started = true;
	return MIN(time_ns - MIN(time_ns, timeline->start_ns), (uint64_t)INT64_MAX - 1);
}

void timeline_add(struct timeline *timeline, const struct trace_state *state)
{
	struct profile *profile = timeline->profile;
	uint64_t time_ns = timeline_time(timeline, state->time_ns);
	const char *text = profile_text(profile, state->text);
	profile->elapsed_ns = MAX(profile->elapsed_ns, time_ns);
	timeline->has_sampled_pauses |= state->change == TRACE_STANDING_BY;
	if (state->change == TRACE_STANDING_BY || state->change == TRACE_RESUMED)
		vec_push(&timeline->fresh_starts, (struct state_change){time_ns});
	if (state->change == TRACE_ENDED) {
		timeline->ended = true;
		timeline->end_reason = text;
	} else if (state->change >= TRACE_PAUSED && state->change <= TRACE_MARKED) {
		vec_push(&timeline->changes, (struct state_change){time_ns, text, state->change});
	}
}

void timeline_add_request(struct timeline *timeline, uint64_t time_ns, bool pauses)
{
	timeline->has_sampled_pauses = true;
	vec_push(&timeline->changes,
		 (struct state_change){time_ns, .change = pauses ? TRACE_PAUSED : TRACE_RESUMED,
				       .by_program = true});
}

ORDER_BY(compare_changes, struct state_change, time_ns)

// `open` is 1 + the index of an interval, or 0.
static void close_interval(struct profile *profile, size_t *open, uint64_t time_ns)
{
	if (*open)
		profile->intervals.items[*open - 1].end_ns = time_ns;
	*open = 0;
}

static size_t open_interval(struct profile *profile, enum interval_type type, const char *label,
			    uint64_t time_ns)
{
	return vec_push(&profile->intervals,
			(struct interval){type, label, time_ns, profile->elapsed_ns}) +
	       1;
}

static void make_intervals(struct timeline *timeline)
{
	struct profile *profile = timeline->profile;
	const char *no_label = profile_text(profile, "");
	size_t pause = 0, mark = 0;
	uint64_t unbalanced = 0;
	vec_sort_stable(&timeline->changes, compare_changes);
	vec_sort_stable(&timeline->fresh_starts, compare_changes);
	vec_for_each(next, &timeline->changes) {
		uint64_t time_ns = MIN(next->time_ns, profile->elapsed_ns);
		unbalanced += next->by_program && (next->change == TRACE_PAUSED) == (pause != 0);
		close_interval(profile, next->change == TRACE_RESUMED ? &pause : &mark, time_ns);
		if (next->change == TRACE_MARKED)
			mark = open_interval(profile, INTERVAL_MARK, next->label, time_ns);
		else if (next->change == TRACE_PAUSED && !pause)
			pause = open_interval(profile, INTERVAL_PAUSE, no_label, time_ns);
	}
	note_count(profile, INFO_UNBALANCED_PAUSES, unbalanced);

	uint64_t paused_ns = 0;
	vec_for_each(interval, &profile->intervals) {
		if (interval->type != INTERVAL_PAUSE)
			continue;
		vec_push(&timeline->pauses,
			 (struct pause){interval->begin_ns, interval->end_ns, paused_ns});
		paused_ns += interval->end_ns - interval->begin_ns;
	}
}

bool timeline_is_paused(const struct timeline *timeline, uint64_t time_ns, uint64_t *until_ns)
{
	size_t ended = vec_count_at_most(&timeline->pauses, end_ns, time_ns);
	if (ended == timeline->pauses.count)
		return false;
	const struct pause *next = &timeline->pauses.items[ended];
	bool is_paused = next->begin_ns <= time_ns;
	if (until_ns)
		*until_ns = MIN(*until_ns, is_paused ? next->end_ns : next->begin_ns);
	return is_paused;
}

uint64_t timeline_booking_start(const struct timeline *timeline, uint64_t time_ns)
{
	size_t passed = vec_count_at_most(&timeline->fresh_starts, time_ns, time_ns);
	return passed ? timeline->fresh_starts.items[passed - 1].time_ns : 0;
}

static uint64_t active_before(const struct timeline *timeline, uint64_t time_ns)
{
	size_t begun = vec_count_at_most(&timeline->pauses, begin_ns, time_ns);
	if (!begun)
		return time_ns;
	const struct pause *last = &timeline->pauses.items[begun - 1];
	return time_ns - last->earlier_ns - (MIN(last->end_ns, time_ns) - last->begin_ns);
}

uint64_t timeline_active_ns(const struct timeline *timeline, uint64_t begin_ns, uint64_t end_ns)
{
	return begin_ns < end_ns
		       ? active_before(timeline, end_ns) - active_before(timeline, begin_ns)
		       : 0;
}

static void explain_early_end(const struct timeline *timeline, const struct trace_health *health,
			      bool live)
{
	struct profile *profile = timeline->profile;
	if (health->is_overpacked)
		note_partial(
			profile,
			"the trace unpacks to over %d times its size, so the rest was not read",
			TRACE_MOST_EXPANSION);
	else if (health->write_errnum == ENOSPC)
		note_partial(profile, "the disk became full during the collection");
	else if (health->write_errnum)
		note_partial(profile, "the trace could not be written to its end: %s",
			     strerror(health->write_errnum));
	else if (timeline->ended)
		note_partial(profile, "%s", timeline->end_reason); // "" is no reason
	else if (live)
		note_partial(profile, "the collection is still running");
	else
		note_partial(profile, "the collector was killed before the end%s",
			     health->cut_bytes ? ", or the trace was cut short" : "");
}

void timeline_finish(struct timeline *timeline, const struct trace_health *health, bool live)
{
	struct profile *profile = timeline->profile;
	if (mixed_samples(profile)->chunks.count)
		profile->elapsed_ns = MAX(profile->elapsed_ns,
					  vec_last(&mixed_samples(profile)->chunks).last_ns + 1);
	make_intervals(timeline);

	explain_early_end(timeline, health, live);
	note_count(profile, INFO_UNKNOWN_RECORDS, health->unknown_records);
	note_count(profile, INFO_DAMAGED_BYTES, health->damaged_bytes);
	if (health->damaged_bytes)
		note_partial(profile, "%" PRIu64 " bytes of the trace are damaged",
			     health->damaged_bytes);
}
