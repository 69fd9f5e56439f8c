// Turns episodes into rows: the scheduler says how long a thread waited, the call that it was in
// says for what, and the releases of a lock say for whom.
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"
#include "finalize/activity.h"

// The collector writes a long wait in pieces, unless it is suspended. A forged trace could make
// rows without end out of a few episodes, so together they may last only so many of the longest
// rows.
enum { FREE_LONG_ROWS = 1 << 20, LONG_ROWS_OF_EPISODE = 4 };
// Each waiting thread also takes a row for each frame and mark that passes.
enum { FREE_DIVIDED_ROWS = 1 << 23, DIVIDED_ROWS_OF_EPISODE = 64 };

static void layer_calls(struct activity *a)
{
	for (uint32_t i = 0; i < a->episodes.count; i++) {
		const struct episode *call = &a->episodes.items[i];
		if (call->type == EPISODE_CALL)
			layer_add(&a->calls, (struct stretch){call->begin_ns, call->end_ns,
							      call->thread, i + 1});
	}
	layer_flatten(&a->calls);
}

static struct sample row_of_wait(struct activity *a, const struct episode *wait)
{
	struct sample row = {.stack = wait->stack ?: STACK_WAIT_UNSEEN,
			     .thread = wait->thread,
			     .cpu = NO_INDEX,
			     .kind = wait->flags & EPISODE_CONTINUES ? SAMPLE_WAIT_CONTINUED
								     : SAMPLE_WAIT,
			     .object = wait->object};
	uint64_t until_ns = 0;
	uint32_t index = layer_at(&a->calls, wait->thread, wait->begin_ns, &until_ns);
	if (!index)
		return row;
	struct episode *call = &a->episodes.items[index - 1];
	row.object = call->object ?: row.object;
	if (call->stack && !(wait->flags & EPISODE_HAS_WHOLE_STACK))
		row.stack = call->stack;
	// A call that is woken and has to wait again is one wait.
	if (call->flags & EPISODE_CONTINUES)
		row.kind = SAMPLE_WAIT_CONTINUED;
	call->flags |= EPISODE_CONTINUES;
	return row;
}

// A row for each piece that lies in one task, frame and mark, and outside the pauses.
static void add_pieces(struct activity *a, const struct layer *marks, struct sample row,
		       const struct episode *episode)
{
	uint64_t end_ns = episode->end_ns;
	size_t most_divided = FREE_DIVIDED_ROWS + DIVIDED_ROWS_OF_EPISODE * a->episodes.count;
	for (uint64_t until_ns = episode->begin_ns; (row.time_ns = until_ns) < end_ns;) {
		until_ns = end_ns;
		if (timeline_is_paused(a->timeline, row.time_ns, &until_ns))
			continue;
		until_ns = MIN(end_ns, row.time_ns + LONGEST_OFF_CPU_ROW_NS);
		uint64_t change_ns = until_ns;
		layer_at(marks, 0, row.time_ns, &change_ns);
		activity_stamp(a, &row, &change_ns);
		if (a->off_cpu.count < most_divided)
			until_ns = change_ns;
		else if (a->off_cpu.count == most_divided)
			note_partial(a->profile, "waits span too many tasks, frames and marks, so "
						 "later ones count where they began");
		// A program may pause very often, so a piece passes over pauses and only weighs
		// less.
		row.weight_ns = timeline_active_ns(a->timeline, row.time_ns, until_ns);
		vec_push(&a->off_cpu, row);
		if (row.kind == SAMPLE_WAIT)
			row.kind = SAMPLE_WAIT_CONTINUED;
	}
}

enum moment_type { MOMENT_WAIT_BEGINS, MOMENT_RELEASE, MOMENT_WAIT_ENDS };

struct moment {
	uint64_t time_ns;
	const struct episode *episode;
	enum moment_type type;
};

// What is known of one lock, as of a moment.
struct contention {
	uint64_t since_ns, waiters;
	uint64_t unblamed_ns;
	size_t last_release; // 1 + the index of its row, or 0 if there was none since waits began
};

static int compare_moments(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->type, b->type);
}

// Waiting is blamed on the release that follows it, and waking up on the one before.
static void take_moment(struct activity *a, struct contention *lock, const struct moment *moment)
{
	const struct episode *episode = moment->episode;
	lock->unblamed_ns +=
		lock->waiters * timeline_active_ns(a->timeline, lock->since_ns, moment->time_ns);
	lock->since_ns = moment->time_ns;
	if (moment->type == MOMENT_WAIT_BEGINS) {
		lock->last_release = lock->waiters++ ? lock->last_release : 0;
		return;
	}
	if (moment->type == MOMENT_WAIT_ENDS) {
		lock->waiters--;
	} else if (lock->unblamed_ns) {
		struct sample row = {
			moment->time_ns,	  0,	    episode->stack ?: STACK_UNKNOWN,
			episode->thread,	  NO_INDEX, SAMPLE_BLAME,
			.object = episode->object};
		activity_stamp(a, &row, &(uint64_t){0});
		lock->last_release = vec_push(&a->off_cpu, row) + 1;
	}
	if (lock->last_release)
		a->off_cpu.items[lock->last_release - 1].weight_ns += lock->unblamed_ns;
	lock->unblamed_ns = 0;
}

static void add_blame(struct activity *a)
{
	scoped_vec VEC(struct moment) moments = {0};
	vec_for_each(episode, &a->episodes) {
		uint32_t type = a->profile->sync_objects.items[episode->object].type;
		if (episode->type == EPISODE_RELEASE) {
			vec_push(&moments,
				 (struct moment){episode->begin_ns, episode, MOMENT_RELEASE});
		} else if (episode->type == EPISODE_CALL &&
			   (sync_is_lock(type) || type == SYNC_FUTEX)) {
			vec_push(&moments,
				 (struct moment){episode->begin_ns, episode, MOMENT_WAIT_BEGINS});
			vec_push(&moments,
				 (struct moment){episode->end_ns, episode, MOMENT_WAIT_ENDS});
		}
	}
	vec_sort_stable(&moments, compare_moments);
	scoped_free struct contention *locks =
		xcalloc(a->profile->sync_objects.count, sizeof(*locks));
	vec_for_each(moment, &moments)
		take_moment(a, &locks[moment->episode->object], moment);
}

static int compare_rows(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns);
}

static void cut_to_size(struct activity *a, struct episode *episode, uint64_t *spare_rows)
{
	episode->end_ns = MAX(MIN(episode->end_ns, a->profile->elapsed_ns), episode->begin_ns);
	uint64_t rows = (episode->end_ns - episode->begin_ns) / LONGEST_OFF_CPU_ROW_NS;
	*spare_rows += LONG_ROWS_OF_EPISODE;
	if (rows <= *spare_rows) {
		*spare_rows -= rows;
		return;
	}
	episode->end_ns = episode->begin_ns + LONGEST_OFF_CPU_ROW_NS;
	note_partial(a->profile, "waits that are too long to be true were cut short");
}

void add_off_cpu_rows(struct activity *a)
{
	scoped(layer) struct layer marks = {0};
	vec_for_each(interval, &a->profile->intervals) {
		if (interval->type == INTERVAL_MARK)
			layer_add(&marks,
				  (struct stretch){interval->begin_ns, interval->end_ns, 0, 1});
	}
	layer_flatten(&marks);
	layer_calls(a);
	uint64_t spare_rows = FREE_LONG_ROWS;
	vec_for_each(episode, &a->episodes) {
		if (episode->type <= EPISODE_PREEMPTED)
			cut_to_size(a, episode, &spare_rows);
		struct sample preempted = {.stack = STACK_PREEMPTED,
					   .thread = episode->thread,
					   .cpu = NO_INDEX,
					   .kind = SAMPLE_PREEMPTED};
		if (episode->type == EPISODE_BLOCKED)
			add_pieces(a, &marks, row_of_wait(a, episode), episode);
		else if (episode->type == EPISODE_PREEMPTED)
			add_pieces(a, &marks, preempted, episode);
	}
	add_blame(a);
	vec_sort_stable(&a->off_cpu, compare_rows);
}
