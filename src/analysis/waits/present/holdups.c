#include "analysis/waits/present/holdups.h"

#include "analysis/cpu/effort.h"
#include "analysis/waits/streams.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/sync_type.h"
#include "query/names.h"
#include "query/selection.h"
#include "store/result/sample_reader.h"

#include <assert.h>

// A wait that ends when no thread has run for this long was ended by a timer or from outside.
#define LEAST_TELLING_QUIET_NS NS_PER_MS
enum {
	// A worker has this share of the busiest thread's CPU time.
	WORKER_PERCENT = 10,
	// A runtime's housekeeping thread wakes now and then, and runs for less of the time.
	HOUSEKEEPING_ONE_IN = 200,
	// Bounds the work on a forged result.
	STEPS_FOR_EACH_ROW = 256,
};

struct open_wait {
	uint64_t begin_ns, end_ns; // no end while the thread is not blocked
	uint32_t holdup;	   // NO_INDEX if it is filtered out
	enum sync_type type;
};

struct swept_thread {
	uint64_t cpu_ns, last_ns;
	uint64_t idle_ns; // in the waits for work that are over
	struct open_wait wait;
	bool has_begun;
};

// No thread was running or ready to.
struct standstill {
	uint64_t begin_ns, end_ns;
	uint64_t claim; // 1 + the CPU time of the thread whose wait is blamed; or 0
	uint32_t holdup;
};

// Endings at one time are met in this order.
enum ending_type { END_OF_WAIT, END_OF_PREEMPTION, END_OF_BLAME, END_OF_LIFE };

struct ending {
	uint64_t time_ns;
	enum ending_type type;
	uint32_t thread;
	// Of blame:
	uint32_t holdup, waiters;
	uint64_t idle_before_ns;
};

// Goes through the rows by their beginnings, and meets their ends on the way.
struct sweep {
	const struct profile *profile;
	const struct filters *filters;
	struct holdups *holdups;
	struct map holdup_by_place, pause_by_beginning;
	struct selection selection;
	const struct stream *waits, *preemptions, *blame;
	const uint8_t *efforts; // by stack
	struct swept_thread *lives;
	uint64_t most_cpu_ns, spare_steps;
	VEC(struct ending) endings; // a heap, the earliest first
	int64_t ready, preempted;   // the preempted and the running are the ready
	uint64_t now_ns, ran_until_ns;
	VEC(struct standstill) standstills;
};

static void sweep_deinit(struct sweep *s)
{
	map_deinit(&s->holdup_by_place);
	map_deinit(&s->pause_by_beginning);
	selection_deinit(&s->selection);
	free(s->lives);
	vec_deinit(&s->endings);
	vec_deinit(&s->standstills);
}

static bool is_before(const struct ending *a, const struct ending *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->type < b->type;
}

static void expect(struct sweep *s, struct ending ending)
{
	size_t at = vec_push(&s->endings, ending);
	for (; at && is_before(&ending, &s->endings.items[(at - 1) / 2]); at = (at - 1) / 2)
		s->endings.items[at] = s->endings.items[(at - 1) / 2];
	s->endings.items[at] = ending;
}

static struct ending take_earliest(struct sweep *s)
{
	assert(s->endings.count);
	struct ending *heap = s->endings.items, earliest = heap[0], last = heap[--s->endings.count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < s->endings.count; at = child) {
		child += child + 1 < s->endings.count && is_before(&heap[child + 1], &heap[child]);
		if (!is_before(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return earliest;
}

static void add(struct sweep *s, uint32_t holdup, enum holdup_kind kind, uint64_t ns)
{
	if (holdup != NO_INDEX)
		s->holdups->list.items[holdup].ns[kind] += ns;
}

static uint64_t filtered_time(const struct sweep *s, uint64_t time_ns)
{
	return CLAMP(time_ns, s->filters->begin_ns, filters_end_ns(s->filters));
}

// Within the time filter.
static uint64_t idle_by(const struct sweep *s, const struct swept_thread *life, uint64_t time_ns)
{
	const struct open_wait *wait = &life->wait;
	bool is_idle = wait->end_ns && wait->type >= SYNC_CONDITION && wait->type <= SYNC_FUTEX;
	return life->idle_ns +
	       (is_idle ? filtered_time(s, time_ns) - filtered_time(s, wait->begin_ns) : 0);
}

// A stretch in which no thread is ready is a standstill. It lengthens the one before it, unless a
// wait has claimed that.
static void pass_time(struct sweep *s, uint64_t time_ns)
{
	if (time_ns <= s->now_ns)
		return;
	if (!s->ready && s->standstills.count && vec_last(&s->standstills).end_ns == s->now_ns &&
	    !vec_last(&s->standstills).claim)
		vec_last(&s->standstills).end_ns = time_ns;
	else if (!s->ready)
		vec_push(&s->standstills, (struct standstill){s->now_ns, time_ns, 0, NO_INDEX});
	s->ran_until_ns = s->ready > s->preempted ? time_ns : s->ran_until_ns;
	s->now_ns = time_ns;
}

// How many of the latest standstills the wait that is ending may be the cause of. One that another
// thread ends is the cause of none: that thread's own wait was.
static size_t reach_of(const struct sweep *s, const struct swept_thread *life)
{
	const struct open_wait *wait = &life->wait;
	enum sync_type type = wait->type;
	if (type == SYNC_JOIN || type == SYNC_CHILD || type == SYNC_COLLECTOR ||
	    (type && type <= SYNC_FUTEX &&
	     life->cpu_ns < s->profile->elapsed_ns / HOUSEKEEPING_ONE_IN))
		return 0;
	if (type == SYNC_SLEEP || type == SYNC_FILE || type == SYNC_PAGE_FAULT)
		return SIZE_MAX;
	if (wait->end_ns >= life->last_ns ||
	    map_get(&s->pause_by_beginning, wait->end_ns) != MAP_NONE)
		return type == SYNC_POLL || type == SYNC_SOCKET ? SIZE_MAX : 0;
	return s->now_ns - s->ran_until_ns >= LEAST_TELLING_QUIET_NS ? SIZE_MAX : !s->ready;
}

// Of several waits that may have caused a standstill, that of the busiest thread is blamed.
static void end_wait(struct sweep *s, struct swept_thread *life)
{
	size_t reach = MIN(reach_of(s, life), s->standstills.count);
	for (size_t age = 1; age <= reach && s->spare_steps; age++, s->spare_steps--) {
		struct standstill *still = &s->standstills.items[s->standstills.count - age];
		if (still->begin_ns < life->wait.begin_ns)
			break;
		if (still->claim <= life->cpu_ns) {
			still->claim = life->cpu_ns + 1;
			still->holdup = life->wait.holdup;
		}
	}
	life->idle_ns = idle_by(s, life, s->now_ns);
	life->wait.end_ns = 0;
	s->ready++;
}

static void meet_endings_before(struct sweep *s, uint64_t time_ns)
{
	while (s->endings.count && s->endings.items[0].time_ns < time_ns) {
		struct ending ending = take_earliest(s);
		struct swept_thread *life = &s->lives[ending.thread];
		pass_time(s, ending.time_ns);
		if (ending.type == END_OF_LIFE)
			s->ready--;
		else if (ending.type == END_OF_PREEMPTION)
			s->preempted--;
		else if (ending.type == END_OF_BLAME)
			add(s, ending.holdup, HOLDUP_CAUSED_IDLY,
			    ending.waiters * (idle_by(s, life, s->now_ns) - ending.idle_before_ns));
		else if (life->wait.end_ns == ending.time_ns) // or else it went on in a later row
			end_wait(s, life);
	}
}

static uint32_t object_of(const struct sweep *s, const struct sample *row)
{
	return value_of_label(s->profile, &sync_object_label, row->labels);
}

static const struct stream *stream_of(const struct sweep *s, const struct sample *row)
{
	return &s->profile->streams.items[row->stream];
}

static uint32_t holdup_of(struct sweep *s, const struct sample *row)
{
	if (!selection_keeps(&s->selection, row))
		return NO_INDEX;
	struct holdup fresh = {sampled_stack(row->stack), object_of(s, row)};
	uint32_t holdup = map_intern(&s->holdup_by_place, map_pair(fresh.stack, fresh.object),
				     (uint32_t)s->holdups->list.count);
	if (holdup == s->holdups->list.count)
		vec_push(&s->holdups->list, fresh);
	return holdup;
}

static uint64_t filtered_weight(const struct sweep *s, const struct sample *row)
{
	struct sample cut = *row;
	return filters_clip(s->filters, stream_of(s, row), &cut) ? cut.weight : 0;
}

// A long wait comes in several rows, of which all but the first are SAMPLE_CONTINUED.
static void take_wait(struct sweep *s, struct swept_thread *life, const struct sample *row)
{
	uint32_t holdup = holdup_of(s, row);
	uint64_t weight = filtered_weight(s, row), end_ns = row->time_ns + row->weight;
	add(s, holdup, HOLDUP_BLOCKED, weight);
	if (life->cpu_ns >= s->most_cpu_ns / 100 * WORKER_PERCENT)
		add(s, holdup, HOLDUP_OF_WORKERS, weight);
	if (life->wait.end_ns && row->kind != SAMPLE_CONTINUED)
		end_wait(s, life);
	if (!life->wait.end_ns) {
		life->wait.begin_ns = row->time_ns;
		s->ready--;
	}
	life->wait = (struct open_wait){life->wait.begin_ns, MAX(end_ns, 1), holdup,
					s->profile->label_values.items[object_of(s, row)].type};
	expect(s, (struct ending){life->wait.end_ns, END_OF_WAIT, row->thread});
}

// Its weight is summed over the threads that waited, so it lasts for a part of that.
static void take_blame(struct sweep *s, const struct swept_thread *life, const struct sample *row)
{
	uint32_t holdup = holdup_of(s, row);
	add(s, holdup, HOLDUP_CAUSED, filtered_weight(s, row));
	if (row->concurrency)
		expect(s, (struct ending){row->time_ns + row->weight / row->concurrency,
					  END_OF_BLAME, row->thread, holdup, row->concurrency,
					  idle_by(s, life, row->time_ns)});
}

static void take_row(struct sweep *s, const struct sample *row)
{
	struct swept_thread *life = &s->lives[row->thread];
	meet_endings_before(s, row->time_ns);
	pass_time(s, row->time_ns);
	s->spare_steps += STEPS_FOR_EACH_ROW;
	if (stream_of(s, row) == s->blame) {
		take_blame(s, life, row);
		return;
	}
	if (!life->has_begun) {
		life->has_begun = true;
		s->ready++;
		expect(s, (struct ending){life->last_ns, END_OF_LIFE, row->thread});
	}
	if (stream_of(s, row) == s->preemptions) {
		s->preempted++;
		expect(s, (struct ending){row->time_ns + row->weight, END_OF_PREEMPTION});
	} else if (stream_of(s, row) == s->waits) {
		take_wait(s, life, row);
	} else if (s->efforts[row->stack] == EFFORT_SPIN && object_of(s, row)) {
		add(s, holdup_of(s, row), HOLDUP_SPUN, filtered_weight(s, row));
	}
}

// The first pass: who is a worker, and when a thread ends, must be known before the sweep.
static void measure_life(struct sweep *s, const struct sample *row)
{
	struct swept_thread *life = &s->lives[row->thread];
	bool is_running = row->stream == STREAM_OF_CPU_TIME;
	life->cpu_ns += is_running ? row->weight : 0;
	if (stream_of(s, row) != s->blame)
		life->last_ns = MAX(life->last_ns, row->time_ns + (is_running ? 0 : row->weight));
	s->most_cpu_ns = MAX(s->most_cpu_ns, life->cpu_ns);
}

static struct error *visit_rows(struct sweep *s,
				void (*visit)(struct sweep *, const struct sample *))
{
	const struct stream *all = s->profile->streams.items;
	const struct stream *streams[] = {&all[STREAM_OF_CPU_TIME], s->waits, s->preemptions,
					  s->blame};
	scoped(sample_reader) struct sample_reader reader = {s->profile};
	for (size_t i = 0; i < COUNT_OF(streams); i++) {
		if (streams[i])
			sample_reader_add(&reader, &streams[i]->samples,
					  (uint32_t)(streams[i] - all));
	}
	for (struct sample row; sample_reader_next(&reader, &row);)
		visit(s, &row);
	return take_pointer(&reader.failure);
}

struct error *find_holdups(const struct query *query, struct view *view, struct holdups *holdups)
{
	const struct profile *profile = view->profile;
	scoped(sweep) struct sweep s = {
		profile,
		&query->filters,
		holdups,
		.waits = profile_stream(profile, wait_stream.name),
		.preemptions = profile_stream(profile, preempted_stream.name),
		.blame = profile_stream(profile, blame_stream.name),
		.efforts = view->catalog->part_of_stack,
		.lives = xcalloc(profile->threads.count, sizeof(struct swept_thread))};
	TRY(selection_init(&s.selection, query, view));
	vec_for_each(interval, &profile->intervals) {
		if (interval->type == INTERVAL_PAUSE)
			map_put(&s.pause_by_beginning, interval->begin_ns, 0);
	}
	TRY(visit_rows(&s, measure_life));
	TRY(visit_rows(&s, take_row));
	meet_endings_before(&s, UINT64_MAX);
	vec_for_each(still, &s.standstills)
		add(&s, still->holdup, HOLDUP_STANDSTILL,
		    filtered_time(&s, still->end_ns) - filtered_time(&s, still->begin_ns));
	return NULL;
}
