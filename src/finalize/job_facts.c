// What the parts of a job say about the whole: its losses, hosts, endings, pauses and marks.
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"
#include "finalize/analysis.h"
#include "finalize/job_merge.h"

#include <inttypes.h>

#define CLEAN_EXIT "exit code 0"
#define WHEN_STOPPED "when the collection was stopped"

enum { MOST_NAMED_HOSTS = 4 };

static bool is_listed(const char *const *keys, const char *key)
{
	while (keys && *keys && strcmp(*keys, key) != 0)
		keys++;
	return keys && *keys;
}

// Of all other keys but the heaviest sample's, the first rank that has one speaks for the job.
bool info_is_a_sum(const char *key)
{
	static const char *const keys[] = {INFO_LOST_SAMPLES,	   INFO_LOST_RECORDS,
					   INFO_LINK_PAUSED_NS,	   INFO_THROTTLES,
					   INFO_THINNED_SAMPLES,   INFO_DAMAGED_BYTES,
					   INFO_UNBALANCED_PAUSES, INFO_UNKNOWN_RECORDS,
					   INFO_SCALED_NS,	   NULL};
	bool summed = is_listed(keys, key);
	for_each_finalization(analysis)
		summed |= is_listed(analysis->summed_keys, key);
	return summed;
}

static void merge_info(struct profile *profile, const struct profile *part)
{
	vec_for_each(entry, &part->info) {
		if (info_is_a_sum(entry->key))
			note_count(profile, entry->key,
				   info_number(profile, entry->key) +
					   info_number(part, entry->key));
		else if (strcmp(entry->key, INFO_HEAVIEST_SAMPLE_NS) == 0)
			note_count(profile, entry->key,
				   MAX(info_number(profile, entry->key),
				       info_number(part, entry->key)));
		else if (profile->info.count < MOST_INFO_KEYS && !profile_info(profile, entry->key))
			profile_set_info(profile, entry->key, entry->value);
	}
}

// A command reaches all ranks at once, so the one that got the most marks has the job's.
static void merge_marks(struct job_merge *merge, const struct job_part *part)
{
	size_t count = 0;
	vec_for_each(interval, &part->profile.intervals)
		count += interval->type == INTERVAL_MARK;
	if (count <= merge->marks.count)
		return;
	merge->marks.count = 0;
	vec_for_each(own, &part->profile.intervals) {
		if (own->type != INTERVAL_MARK)
			continue;
		vec_push(&merge->marks,
			 (struct interval){INTERVAL_MARK, profile_text(merge->profile, own->label),
					   part->delay_ns + own->begin_ns,
					   part->delay_ns + own->end_ns});
	}
	if (vec_last(&merge->marks).end_ns == part->delay_ns + part->profile.elapsed_ns)
		vec_last(&merge->marks).end_ns = UINT64_MAX;
}

void merge_facts(struct job_merge *merge, const struct job_part *part)
{
	uint64_t end_ns = part->delay_ns + part->profile.elapsed_ns;
	merge->profile->elapsed_ns = MAX(merge->profile->elapsed_ns, end_ns);
	merge_info(merge->profile, &part->profile);
	merge_marks(merge, part);
	vec_push(&merge->shifts, (struct rank_shift){part->delay_ns, .running = 1});
	vec_push(&merge->shifts, (struct rank_shift){end_ns, .running = -1});
	vec_for_each(own, &part->profile.intervals) {
		if (own->type != INTERVAL_PAUSE)
			continue;
		vec_push(&merge->shifts,
			 (struct rank_shift){part->delay_ns + own->begin_ns, .paused = 1});
		vec_push(&merge->shifts,
			 (struct rank_shift){part->delay_ns + own->end_ns, .paused = -1});
	}
}

ORDER_BY(compare_shifts, struct rank_shift, time_ns)

ORDER_BY(compare_intervals, struct interval, begin_ns)

// The job is paused while all its running ranks are.
static void make_intervals(struct job_merge *merge)
{
	struct profile *profile = merge->profile;
	const char *no_label = profile_text(profile, "");
	struct rank_shift now = {0};
	vec_sort(&merge->shifts, compare_shifts);
	vec_for_each(next, &merge->shifts) {
		bool is_paused = now.paused && now.paused == now.running;
		bool continues = profile->intervals.count &&
				 vec_last(&profile->intervals).end_ns == now.time_ns;
		if (is_paused && continues)
			vec_last(&profile->intervals).end_ns = next->time_ns;
		else if (is_paused && next->time_ns > now.time_ns)
			vec_push(&profile->intervals,
				 (struct interval){INTERVAL_PAUSE, no_label, now.time_ns,
						   next->time_ns});
		now = (struct rank_shift){next->time_ns, now.running + next->running,
					  now.paused + next->paused};
	}
	vec_for_each(mark, &merge->marks) {
		mark->end_ns = MIN(mark->end_ns, profile->elapsed_ns);
		vec_push(&profile->intervals, *mark);
	}
	vec_sort_stable(&profile->intervals, compare_intervals);
}

static void name_hosts(struct profile *profile)
{
	scoped(map) struct map hosts = {0};
	scoped(buffer) struct buffer names = {0};
	vec_for_each(rank, &profile->ranks) {
		uint32_t known = (uint32_t)hosts.count;
		if (*rank->host && map_intern(&hosts, (uintptr_t)rank->host, known) == known &&
		    known < MOST_NAMED_HOSTS)
			buffer_printf(&names, "%s%s", known ? ", " : "", rank->host);
	}
	if (hosts.count > MOST_NAMED_HOSTS)
		buffer_printf(&names, " and %zu more", hosts.count - MOST_NAMED_HOSTS);
	if (hosts.count)
		profile_set_info(profile, INFO_HOST, buffer_text(&names));
}

static const char *partial_of(const struct rank *rank)
{
	return rank->partial;
}

// A launcher stops the other ranks when one fails, and that one is of interest.
static const char *failure_of(const struct rank *rank)
{
	return strcmp(rank->status, CLEAN_EXIT) == 0 || strstr(rank->status, WHEN_STOPPED)
		       ? ""
		       : rank->status;
}

// The first in time: a launcher may go on to kill the others.
static void name_first_rank(struct job_merge *merge, const char *key,
			    const char *(*trouble_of)(const struct rank *))
{
	const struct rank *ranks = merge->profile->ranks.items;
	const uint64_t *ends_ns = merge->ends_ns.items;
	size_t count = 0, first = 0;
	for (size_t i = 0; i < merge->ends_ns.count; i++) {
		if (*trouble_of(&ranks[i]) && (!count++ || ends_ns[i] < ends_ns[first]))
			first = i;
	}
	if (!count)
		return;
	scoped(buffer) struct buffer text = {0};
	buffer_printf(&text, "in rank %" PRIu32 ", %s", ranks[first].number,
		      trouble_of(&ranks[first]));
	if (count > 1)
		buffer_printf(&text, " (the first of %zu ranks that did not end well)", count);
	profile_set_info(merge->profile, key, buffer_text(&text));
}

void finish_facts(struct job_merge *merge)
{
	make_intervals(merge);
	name_hosts(merge->profile);
	name_first_rank(merge, INFO_PARTIAL, partial_of);
	name_first_rank(merge, INFO_TARGET_STATUS, failure_of);
}
