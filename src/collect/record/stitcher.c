#include "collect/record/stitcher.h"

#include "base/macros.h"
#include "binary/unwind/frame_pointer.h"

#include <assert.h>

// How long a reading speaks for, before and after it.
#define READING_REACH_NS (50 * NS_PER_MS)
// Reading must not hold up the draining of samples.
#define ROUND_BUDGET_NS (2 * NS_PER_MS)
#define READING_TICK_NS (3 * NS_PER_MS)
// A frame's first samples are decided on its first readings, so those come as often as samples do.
#define EAGER_TICK_NS (NS_PER_MS / 2)
#define EAGER_LINGER_NS (10 * NS_PER_MS)
// Until a reading succeeds, a lone sample may be of a place that the thread leaves at once.
#define ALERT_PER_SAMPLE_NS (20 * NS_PER_MS)

enum {
	MOST_ANCHORS = 4,
	INNER_BYTES = 2048, // well under the smallest copy
	// A cut point with a single sample is still read this often, a few cut points to a round.
	LEAST_ATTEMPTS = 3,
	REPEATS_PER_ROUND = 2,
	// A flicker marks about one sample that would get a wrong caller.
	FLICKER_READINGS = 3,
	READINGS_PER_FLICKER = 150,
	EAGER_READINGS = 4 * READINGS_PER_FLICKER,
	HISTORY_READINGS = 2048,
	// Where one reading says little, the frame must have had this many that agree.
	CONVINCING_READINGS = 16,
	// A thread that runs on may be back in a short function a moment later.
	TRIES_PER_READING = 8,
};

// Consecutive readings that gave the same callers.
struct callers_run {
	int64_t first_ns, last_ns;
	uint32_t readings;
	uint32_t stack; // of the callers; 0 until a sample takes it
	VEC(uint32_t) frames;
};

struct cut_point {
	uint64_t key;
	pid_t tid;
	uint32_t history, waiting_samples, attempts;
	bool has_new_sample;
	struct walk end; // where the latest walk stopped, without its frames
	// The outermost return addresses in the copy: the live stack must still have them.
	struct walk_frame anchors[MOST_ANCHORS];
	size_t anchor_count;
	bool anchors_are_exact;
	VEC(struct callers_run) answers; // in time order
};

static void forget_answers(struct cut_point *point)
{
	vec_for_each(answer, &point->answers)
		vec_deinit(&answer->frames);
	point->answers.count = 0;
}

static void point_free(struct cut_point *point)
{
	forget_answers(point);
	vec_deinit(&point->answers);
	free(point);
}

void stitcher_deinit(struct stitcher *stitcher)
{
	vec_for_each(point, &stitcher->points)
		point_free(*point);
	vec_deinit(&stitcher->points);
	vec_deinit(&stitcher->histories);
	vec_deinit(&stitcher->is_recent);
	map_deinit(&stitcher->point_by_key);
	map_deinit(&stitcher->history_by_frame);
	walk_deinit(&stitcher->walk);
}

// The same thread, at the same return address and the same depth of its stack. A function that is
// cut with its own frame is sampled all over, and all those samples have one history.
static struct cut_point *point_at(struct stitcher *stitcher, pid_t tid, const struct walk *walk)
{
	const struct pc_site *site = &walk->site;
	bool is_leaf = !site->is_return && walk_frame_address(walk);
	uint64_t frame =
		is_leaf ? hash_u64((uintptr_t)site->table) + site->range.start : site->frame;
	uint64_t key = hash_u64(hash_u64(frame) + (uint32_t)tid) +
		       (is_leaf ? walk_frame_address(walk) : walk->regs.values[walk->arch->sp]);
	uint32_t index = map_intern(&stitcher->point_by_key, key, (uint32_t)stitcher->points.count);
	if (index < stitcher->points.count)
		return stitcher->points.items[index];

	uint32_t history =
		map_intern(&stitcher->history_by_frame, frame, (uint32_t)stitcher->histories.count);
	vec_resize(&stitcher->histories, stitcher->history_by_frame.count);
	vec_resize(&stitcher->is_recent, stitcher->histories.count);
	struct cut_point *point = xmemdup(&(struct cut_point){key, tid, history}, sizeof(*point));
	vec_push(&stitcher->points, point);
	return point;
}

// As when one large frame fills the rest of the copy.
static bool has_only_inner_frames(const struct walk *walk)
{
	const struct walk_frame *first = walk->frames.items, *last = &vec_last(&walk->frames);
	while (first < last && !first->slot)
		first++;
	return last->slot - first->slot < INNER_BYTES;
}

struct cut_point *stitcher_add(struct stitcher *stitcher, pid_t tid, const struct walk *walk)
{
	struct cut_point *point = point_at(stitcher, tid, walk);
	stitcher->added_samples++;
	stitcher->is_recent.items[point->history] = true;
	point->waiting_samples++;
	point->has_new_sample = true;
	point->end = (struct walk){.arch = walk->arch,
				   .regs = walk->regs,
				   .site = walk->site,
				   .found_by_frame_pointer = walk->found_by_frame_pointer};
	// Inner frames come and go too fast to be found again. With only those in the copy, it is
	// enough that the outermost function still seems to be calling something.
	size_t steady =
		has_only_inner_frames(walk) ? 0 : MIN(walk->frames.count / 4, (size_t)MOST_ANCHORS);
	// The kernel's chain ends where frame pointers do, which is mostly just above main().
	steady = walk->found_by_chain ? 1 : steady;
	point->anchors_are_exact = steady || !walk->site.is_return || !walk->site.range.has_rules;
	point->anchor_count = MAX(steady, 1);
	memcpy(point->anchors, walk->frames.items + walk->frames.count - point->anchor_count,
	       point->anchor_count * sizeof(*point->anchors));
	return point;
}

static bool agrees_with_copy(struct stitcher *stitcher, const struct cut_point *point,
			     const struct code_space *space, const struct stack_memory *memory)
{
	for (size_t i = 0; i < point->anchor_count; i++) {
		const struct walk_frame *anchor = &point->anchors[i];
		uint64_t pc = anchor->pc;
		if (anchor->slot &&
		    !stack_read(memory, anchor->slot, point->end.arch->word_bytes, &pc))
			return false;
		pc &= point->end.arch->address_mask;
		if (pc != anchor->pc &&
		    (point->anchors_are_exact ||
		     !walk_stopped_in(stitcher->walker, space, &point->end, pc)))
			return false;
	}
	return true;
}

static bool answer_matches(const struct callers_run *answer, const struct walk *walk)
{
	if (answer->frames.count != walk->frames.count)
		return false;
	for (size_t i = 0; i < walk->frames.count; i++) {
		if (answer->frames.items[i] != walk->frames.items[i].frame)
			return false;
	}
	return true;
}

static void note_answer(struct cut_point *point, struct reading_history *history,
			const struct walk *walk, int64_t now_ns)
{
	struct callers_run *last = point->answers.count ? &vec_last(&point->answers) : NULL;
	history->readings++;
	if (last && answer_matches(last, walk)) {
		last->last_ns = now_ns;
		last->readings++;
		return;
	}
	history->flickers += last && last->readings <= FLICKER_READINGS;
	struct callers_run answer = {now_ns, now_ns, 1};
	vec_for_each(frame, &walk->frames)
		vec_push(&answer.frames, frame->frame);
	vec_push(&point->answers, answer);
}

// Once the function has returned, its caller's later calls use the same slot, and many of them
// could lead to it through some pointer. A direct call of it shows that they did not.
static bool has_likely_call(struct stitcher *stitcher, struct cut_point *point,
			    const struct code_space *space)
{
	struct reading_history *history = &stitcher->histories.items[point->history];
	if (!stitcher->walk.frames.count)
		return true;
	enum call_evidence evidence = walk_weigh_call(stitcher->walker, space, &point->end,
						      stitcher->walk.frames.items[0].pc);
	if (evidence == CALLS_IT && !history->is_called_directly) {
		*history = (struct reading_history){.is_called_directly = true};
		vec_for_each(other, &stitcher->points) {
			if ((*other)->history == point->history)
				forget_answers(*other);
		}
	}
	return evidence != CALLS_ANOTHER || !history->is_called_directly;
}

enum reading { READING_FOUND, READING_FAILED, READING_THREAD_GONE };

static enum reading try_reading(struct stitcher *stitcher, struct cut_point *point)
{
	struct code_space space;
	struct stack_memory memory;
	if (!stitcher->host.look_at(stitcher->host.context, point->tid, &space, &memory))
		return READING_THREAD_GONE;
	walk_resume(&stitcher->walk, &point->end);
	bool is_found =
		agrees_with_copy(stitcher, point, &space, &memory) &&
		(walk_on(stitcher->walker, &space, &memory, true, &stitcher->walk) == WALK_ROOT ||
		 walk_on_by_prologue(stitcher->walker, &space, &memory, &stitcher->walk)) &&
		has_likely_call(stitcher, point, &space);
	return is_found ? READING_FOUND : READING_FAILED;
}

static void read_point(struct stitcher *stitcher, struct cut_point *point)
{
	struct reading_history *history = &stitcher->histories.items[point->history];
	point->attempts++;
	enum reading reading = try_reading(stitcher, point);
	if (reading == READING_THREAD_GONE)
		return;
	history->failures += reading == READING_FAILED && point->has_new_sample;
	for (unsigned tries = 1;
	     reading == READING_FAILED && history->is_called_directly && tries < TRIES_PER_READING;
	     tries++)
		reading = try_reading(stitcher, point);
	if (reading == READING_FOUND)
		note_answer(point, history, &stitcher->walk, stitcher->host.now_ns());
	if (history->readings + history->failures < EAGER_READINGS)
		stitcher->eager_until_ns = stitcher->host.now_ns() + EAGER_LINGER_NS;
	// Old readings fade, since a program moves on to other work.
	if (history->readings + history->failures > HISTORY_READINGS)
		*history = (struct reading_history){history->readings / 2, history->failures / 2,
						    history->flickers / 2,
						    history->is_called_directly};
}

static void forget_idle_points(struct stitcher *stitcher, int64_t now_ns)
{
	for (size_t i = stitcher->points.count; i--;) {
		struct cut_point *point = stitcher->points.items[i];
		if (point->waiting_samples ||
		    (point->answers.count &&
		     now_ns - vec_last(&point->answers).last_ns < READING_REACH_NS))
			continue;
		stitcher->points.items[i] = vec_last(&stitcher->points);
		map_put(&stitcher->point_by_key, stitcher->points.items[i]->key, (uint32_t)i);
		stitcher->points.count--;
		map_remove(&stitcher->point_by_key, point->key);
		point_free(point);
	}
}

void stitcher_read(struct stitcher *stitcher)
{
	int64_t start_ns = stitcher->host.now_ns();
	int64_t alert_ns = MAX(stitcher->alert_until_ns - start_ns, 0) +
			   (int64_t)(stitcher->added_samples - stitcher->noticed_samples) *
				   ALERT_PER_SAMPLE_NS;
	stitcher->noticed_samples = stitcher->added_samples;
	unsigned repeats = 0;
	forget_idle_points(stitcher, start_ns);
	// The newest come last, and are the likeliest to be found intact.
	for (size_t i = stitcher->points.count; i--;) {
		struct cut_point *point = stitcher->points.items[i];
		bool repeat = !point->has_new_sample && point->answers.count &&
			      point->attempts < LEAST_ATTEMPTS && repeats++ < REPEATS_PER_ROUND;
		if (!point->has_new_sample && !repeat)
			continue;
		bool has_time = stitcher->host.now_ns() - start_ns <= ROUND_BUDGET_NS;
		if (has_time)
			read_point(stitcher, point);
		if (point->has_new_sample && (point->answers.count || !has_time))
			alert_ns = STITCH_WAIT_NS;
		point->has_new_sample &= !has_time;
	}
	if (alert_ns)
		stitcher->alert_until_ns = start_ns + MIN(alert_ns, STITCH_WAIT_NS);
}

int64_t stitcher_next_reading_ns(const struct stitcher *stitcher, int64_t now_ns)
{
	if (now_ns >= stitcher->alert_until_ns)
		return INT64_MAX;
	int64_t tick_ns = now_ns < stitcher->eager_until_ns ? EAGER_TICK_NS : READING_TICK_NS;
	// At even steps, readings can keep time with a program and always miss one of its callers.
	return tick_ns / 2 + (int64_t)(hash_u64((uint64_t)now_ns) % (uint64_t)tick_ns);
}

static bool speaks_for(const struct callers_run *answer, int64_t time_ns)
{
	return time_ns > answer->first_ns - READING_REACH_NS &&
	       time_ns < answer->last_ns + READING_REACH_NS;
}

// Samples are decided in time order, so answers from well before this one are of no more use.
static void drop_old_answers(struct cut_point *point, int64_t time_ns)
{
	size_t old = 0;
	for (; old + 1 < point->answers.count && point->answers.items[old + 1].first_ns <= time_ns;
	     old++)
		vec_deinit(&point->answers.items[old].frames);
	vec_drop_front(&point->answers, old);
}

enum sample_kind stitcher_decide(struct stitcher *stitcher, struct cut_point *point,
				 int64_t time_ns, uint32_t *callers)
{
	const struct reading_history *history = &stitcher->histories.items[point->history];
	assert(point->waiting_samples > 0);
	point->waiting_samples--;
	*callers = STACK_TRUNCATED;
	if (!point->answers.count)
		return SAMPLE_CUT_COPY;
	drop_old_answers(point, time_ns);
	if (history->flickers * READINGS_PER_FLICKER > history->readings)
		return SAMPLE_CUT_UNSTABLE;
	// Where most readings fail, those that succeed may all be of the caller that stays longest.
	// And with no return address in the copy, nothing else shows that the thread has stayed.
	bool is_convincing = history->readings >= CONVINCING_READINGS;
	if ((history->failures > history->readings &&
	     !(is_convincing && history->is_called_directly)) ||
	    (!point->anchors[point->anchor_count - 1].slot && !is_convincing))
		return SAMPLE_CUT_COPY;

	// Between readings that differ, the change may have come before the sample or after it.
	struct callers_run *answer = point->answers.items;
	if (time_ns > answer->last_ns && point->answers.count > 1 &&
	    speaks_for(answer + 1, time_ns)) {
		if (speaks_for(answer, time_ns))
			return SAMPLE_CUT_UNSTABLE;
		answer++;
	}
	// One reading made before the sample is no evidence of what came after.
	if (!speaks_for(answer, time_ns) || (time_ns > answer->last_ns && answer->readings < 2))
		return SAMPLE_CUT_COPY;
	if (!answer->stack)
		answer->stack = stitcher->host.stack_of(stitcher->host.context,
							answer->frames.items, answer->frames.count);
	*callers = answer->stack;
	return SAMPLE_STITCHED;
}

void stitcher_forget_stacks(struct stitcher *stitcher)
{
	vec_for_each(point, &stitcher->points) {
		vec_for_each(answer, &(*point)->answers)
			answer->stack = 0;
	}
}

void stitcher_forget_histories(struct stitcher *stitcher)
{
	vec_for_each(point, &stitcher->points)
		stitcher->is_recent.items[(*point)->history] = true;
	scoped_vec VEC(uint32_t) moved = {0};
	uint32_t kept = 0;
	for (size_t i = 0; i < stitcher->histories.count; i++) {
		vec_push(&moved, stitcher->is_recent.items[i] ? kept : MAP_NONE);
		if (stitcher->is_recent.items[i])
			stitcher->histories.items[kept++] = stitcher->histories.items[i];
		stitcher->is_recent.items[i] = false;
	}
	stitcher->histories.count = stitcher->is_recent.count = kept;
	map_renumber(&stitcher->history_by_frame, moved.items);
	vec_for_each(point, &stitcher->points) {
		assert((*point)->history < moved.count);
		(*point)->history = moved.items[(*point)->history];
	}
}
