// Turns episodes into rows: the scheduler says how long a thread waited, and the call that it was
// in says for what.
#include "base/macros.h"
#include "base/sort.h"
#include "analysis/waits/finalize/episodes.h"

// The collector writes a long wait in pieces, unless it is suspended. A forged trace could make
// rows without end out of a few episodes, so together they may last only so many of the longest
// rows.
enum { FREE_LONG_ROWS = 1 << 20, LONG_ROWS_OF_EPISODE = 4 };
// Each waiting thread also takes a row for each frame and mark that passes.
enum { FREE_DIVIDED_ROWS = 1 << 23, DIVIDED_ROWS_OF_EPISODE = 64 };

static void make_layers(struct activity *a)
{
	vec_for_each(interval, &a->profile->intervals) {
		if (interval->type == INTERVAL_MARK)
			layer_add(&a->marks,
				  (struct stretch){interval->begin_ns, interval->end_ns, 0, 1});
	}
	for (uint32_t i = 0; i < a->episodes.count; i++) {
		const struct episode *episode = &a->episodes.items[i];
		struct stretch stretch = {episode->begin_ns, episode->end_ns, episode->thread,
					  i + 1};
		if (episode->type == EPISODE_CALL || episode->type == EPISODE_PREEMPTED)
			layer_add(episode->type == EPISODE_CALL ? &a->calls : &a->preemptions,
				  stretch);
	}
	layer_flatten(&a->marks);
	layer_flatten(&a->calls);
	layer_flatten(&a->preemptions);
}

static struct sample row_of_wait(struct activity *a, const struct episode *wait)
{
	struct sample row = {.stack = wait->stack ?: STACK_WAIT_UNSEEN,
			     .thread = wait->thread,
			     .cpu = NO_INDEX,
			     .kind = wait->flags & EPISODE_CONTINUES ? SAMPLE_CONTINUED
								     : SAMPLE_COMPLETE,
			     .labels = {wait->object},
			     .stream = a->wait_stream};
	uint64_t until_ns = 0;
	uint32_t index = layer_at(&a->calls, wait->thread, wait->begin_ns, &until_ns);
	if (!index)
		return row;
	struct episode *call = &a->episodes.items[index - 1];
	row.labels[0] = call->object ?: row.labels[0];
	if (call->stack && !(wait->flags & EPISODE_HAS_WHOLE_STACK))
		row.stack = call->stack;
	// A call that is woken and has to wait again is one wait.
	if (call->flags & EPISODE_CONTINUES)
		row.kind = SAMPLE_CONTINUED;
	call->flags |= EPISODE_CONTINUES;
	return row;
}

void add_off_cpu_pieces(struct activity *a, struct sample row, uint64_t begin_ns, uint64_t end_ns)
{
	size_t most_divided = FREE_DIVIDED_ROWS + DIVIDED_ROWS_OF_EPISODE * a->episodes.count;
	for (uint64_t until_ns = begin_ns; (row.time_ns = until_ns) < end_ns;) {
		until_ns = end_ns;
		if (timeline_is_paused(a->timeline, row.time_ns, &until_ns))
			continue;
		until_ns = MIN(end_ns, row.time_ns + LONGEST_SAMPLE_NS);
		uint64_t change_ns = until_ns;
		layer_at(&a->marks, 0, row.time_ns, &change_ns);
		if (row.stream != a->blame_stream)
			activity_stamp(a, &row, &change_ns);
		if (a->off_cpu.count < most_divided)
			until_ns = change_ns;
		else if (a->off_cpu.count == most_divided)
			note_partial(a->profile, "waits span too many tasks, frames and marks, so "
						 "later ones count where they began");
		// A program may pause very often, so a piece passes over pauses and only weighs
		// less.
		row.weight = timeline_active_ns(a->timeline, row.time_ns, until_ns) *
			     MAX(row.concurrency, 1U);
		vec_push(&a->off_cpu, row);
		if (row.stream == a->wait_stream)
			row.kind = SAMPLE_CONTINUED;
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns);
}

static void cut_to_size(struct activity *a, struct episode *episode, uint64_t *spare_rows)
{
	episode->end_ns = MAX(MIN(episode->end_ns, a->profile->elapsed_ns), episode->begin_ns);
	uint64_t rows = (episode->end_ns - episode->begin_ns) / LONGEST_SAMPLE_NS;
	*spare_rows += LONG_ROWS_OF_EPISODE;
	if (rows <= *spare_rows) {
		*spare_rows -= rows;
		return;
	}
	episode->end_ns = episode->begin_ns + LONGEST_SAMPLE_NS;
	note_partial(a->profile, "waits that are too long to be true were cut short");
}

void add_off_cpu_rows(struct activity *a)
{
	uint64_t spare_rows = FREE_LONG_ROWS;
	vec_for_each(episode, &a->episodes) {
		if (episode->type <= EPISODE_CALL)
			cut_to_size(a, episode, &spare_rows);
	}
	make_layers(a);
	if (!a->wait_stream)
		return;
	vec_for_each(episode, &a->episodes) {
		struct sample preempted = {.stack = STACK_PREEMPTED,
					   .thread = episode->thread,
					   .cpu = NO_INDEX,
					   .stream = a->preempted_stream};
		if (episode->type <= EPISODE_PREEMPTED)
			add_off_cpu_pieces(a,
					   episode->type == EPISODE_BLOCKED
						   ? row_of_wait(a, episode)
						   : preempted,
					   episode->begin_ns, episode->end_ns);
	}
	add_blame_rows(a);
	vec_sort_stable(&a->off_cpu, compare_rows);
}
