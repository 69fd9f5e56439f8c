// Ends each wait when its thread was woken. A switch record says only when the thread ran again;
// readings of the kernel's account say how long it was kept from running, in so many turns.
#include "analysis/waits/finalize/episodes.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"

// The kernel counts a turn just before it reports the switch.
#define SWITCH_LAG_NS (100 * NS_PER_US)
// A wait that goes on for longer after a reading is taken not to have been woken by then.
#define LONGEST_LIKELY_QUEUING_NS (20 * NS_PER_MS)
enum {
	// A reading still serves if one turn in this many was not seen.
	TURNS_FOR_EACH_UNSEEN = 16,
	// An estimate could put a waking before its cause, so none is made that changes a wait
	// less.
	LEAST_ESTIMATED_FRACTION = 20,
};

// A thread's time off the CPU, up to when it ran again. Its pieces follow each other.
struct turn {
	uint64_t begin_ns, end_ns;
	uint64_t queued_ns; // the last part of it
	size_t last_piece;
	uint32_t thread;
	bool was_blocked, is_measured;
};

struct mean {
	uint64_t sum_ns, count;
};

struct waking {
	struct episodes *episodes;
	VEC(uint32_t) pieces; // episodes, by thread and then by time
	VEC(struct turn) turns;
	struct mean *of_thread, of_all; // from being woken until running
	uint64_t estimated_ns, unmeasured;
};

static void waking_deinit(struct waking *w)
{
	vec_deinit(&w->pieces);
	vec_deinit(&w->turns);
	free(w->of_thread);
}

static struct episode *piece_at(const struct waking *w, size_t piece)
{
	return &w->episodes->all.items[w->pieces.items[piece]];
}

// The collector writes those of one thread in their order.
static void gather_pieces(struct waking *w)
{
	const struct episodes *e = w->episodes;
	size_t threads = e->profile->threads.count;
	scoped_free size_t *next = xcalloc(threads + 1, sizeof(*next));
	vec_for_each(episode, &e->all)
		next[episode->thread + 1] += episode->type <= EPISODE_PREEMPTED;
	for (size_t thread = 0; thread < threads; thread++)
		next[thread + 1] += next[thread];
	vec_resize(&w->pieces, next[threads]);
	for (uint32_t i = 0; i < e->all.count; i++) {
		if (e->all.items[i].type <= EPISODE_PREEMPTED)
			w->pieces.items[next[e->all.items[i].thread]++] = i;
	}
}

static void gather_turns(struct waking *w)
{
	uint64_t begin_ns = 0;
	for (size_t i = 0; i < w->pieces.count; i++) {
		const struct episode *piece = piece_at(w, i), *before = piece_at(w, i - (i > 0));
		if (!i || before->thread != piece->thread || before->type != piece->type ||
		    before->end_ns != piece->begin_ns || before->flags & EPISODE_ENDS_RUNNING)
			begin_ns = piece->begin_ns;
		if (piece->flags & EPISODE_ENDS_RUNNING)
			vec_push(&w->turns,
				 (struct turn){begin_ns, piece->end_ns, 0, i, piece->thread,
					       piece->type == EPISODE_BLOCKED});
	}
}

static uint64_t length_of(const struct turn *turn)
{
	return turn->end_ns - turn->begin_ns;
}

// What the preemptions among these turns do not explain came after the waits. Each takes a share
// by the most that it could hold, so that neither a long idle wait nor many short ones take all.
static void share_out(struct waking *w, struct turn *first, const struct turn *end,
		      uint64_t queued_ns)
{
	size_t waits = 0;
	for (const struct turn *turn = first; turn < end; turn++) {
		waits += turn->was_blocked;
		queued_ns -= turn->was_blocked ? 0 : MIN(queued_ns, length_of(turn));
	}
	double room_ns = 0;
	for (const struct turn *turn = first; turn < end; turn++)
		room_ns += turn->was_blocked ? (double)MIN(length_of(turn), queued_ns) : 0;
	double share = room_ns > (double)queued_ns ? (double)queued_ns / room_ns : 1;
	for (struct turn *turn = first; turn < end; turn++) {
		if (!turn->was_blocked)
			continue;
		turn->is_measured = true;
		turn->queued_ns = (uint64_t)(share * (double)MIN(length_of(turn), queued_ns));
		w->estimated_ns += waits > 1 ? turn->queued_ns : 0;
		struct mean *own = &w->of_thread[turn->thread];
		*own = (struct mean){own->sum_ns + turn->queued_ns, own->count + 1};
		w->of_all = (struct mean){w->of_all.sum_ns + turn->queued_ns, w->of_all.count + 1};
	}
}

static bool ends_by(const struct waking *w, size_t turn, uint32_t thread, uint64_t time_ns)
{
	return turn < w->turns.count && w->turns.items[turn].thread == thread &&
	       w->turns.items[turn].end_ns <= time_ns;
}

// The kernel adds a turn's time when the thread runs, but also when it moves it to another queue.
static bool may_have_part_of(const struct waking *w, const struct queue_reading *reading,
			     size_t next)
{
	if (!ends_by(w, next, reading->thread, UINT64_MAX))
		return false;
	const struct turn *turn = &w->turns.items[next];
	return piece_at(w, turn->last_piece)->flags & EPISODE_MIGRATED &&
	       turn->begin_ns < reading->end_ns &&
	       (!turn->was_blocked || turn->end_ns < reading->end_ns + LONGEST_LIKELY_QUEUING_NS);
}

// A reading covers the turns before it, and as many of those during it as it has counted. If it
// has counted more, some were before an attach, in a pause or lost, and it says nothing.
static void take_readings(struct waking *w)
{
	size_t first = 0, sure = 0;
	vec_for_each(reading, &w->episodes->readings) {
		while (first < w->turns.count && w->turns.items[first].thread < reading->thread)
			first++;
		sure = MAX(sure, first);
		while (ends_by(w, sure, reading->thread, reading->begin_ns))
			sure++;
		size_t end = sure;
		while (end - first < reading->turns &&
		       ends_by(w, end, reading->thread, reading->end_ns + SWITCH_LAG_NS))
			end++;
		size_t seen = end - first;
		bool serves = seen && reading->turns <= seen + seen / TURNS_FOR_EACH_UNSEEN;
		if (serves && reading < &vec_last(&w->episodes->readings) &&
		    reading[1].thread == reading->thread && may_have_part_of(w, reading, end)) {
			reading[1].queued_ns += reading->queued_ns;
			reading[1].turns += reading->turns;
			continue;
		}
		if (serves)
			share_out(w, &w->turns.items[first], &w->turns.items[end],
				  reading->queued_ns);
		first = serves ? end : sure;
	}
}

// A thread's account goes when it ends, so its last waits are taken to be like the others.
static void estimate(struct waking *w, struct turn *turn)
{
	struct mean own = w->of_thread[turn->thread], like = own.count ? own : w->of_all;
	uint64_t mean_ns = like.count ? like.sum_ns / like.count : 0;
	w->unmeasured++;
	if (mean_ns < length_of(turn) / LEAST_ESTIMATED_FRACTION)
		return;
	turn->queued_ns = MIN(mean_ns, length_of(turn));
	w->estimated_ns += turn->queued_ns;
}

static void end_wait_at_waking(struct waking *w, const struct turn *turn)
{
	// The wait keeps an instant, and so its count.
	uint64_t woken_ns = MAX(turn->end_ns - turn->queued_ns, turn->begin_ns + 1);
	if (woken_ns >= turn->end_ns)
		return;
	for (size_t i = turn->last_piece;; i--) {
		struct episode *piece = piece_at(w, i);
		piece->end_ns = MAX(woken_ns, piece->begin_ns);
		if (piece->begin_ns < woken_ns)
			break;
	}
	vec_push(&w->episodes->all,
		 (struct episode){woken_ns, turn->end_ns, turn->thread, .type = EPISODE_PREEMPTED});
	vec_push(&w->episodes->woken, vec_last(&w->episodes->all));
}

ORDER_BY(compare_readings, struct queue_reading, thread)

void end_waits_at_waking(struct episodes *e)
{
	if (!e->readings.count)
		return;
	scoped(waking) struct waking w = {
		e, .of_thread = xcalloc(e->profile->threads.count, sizeof(struct mean))};
	gather_pieces(&w);
	gather_turns(&w);
	vec_sort_stable(&e->readings, compare_readings);
	take_readings(&w);
	vec_for_each(turn, &w.turns) {
		if (turn->was_blocked && !turn->is_measured)
			estimate(&w, turn);
		end_wait_at_waking(&w, turn);
	}
	note_count(e->profile, INFO_ESTIMATED_QUEUE_NS, w.estimated_ns);
	note_count(e->profile, INFO_UNMEASURED_WAKINGS, w.unmeasured);
}
