#include "collect/record/stitcher.h"

#include "base/macros.h"

// How long a reading speaks for, before and after it.
#define READING_REACH_NS (50 * NS_PER_MS)
// Reading must not hold up the draining of samples.
#define ROUND_BUDGET_NS (2 * NS_PER_MS)
#define READING_TICK_NS (3 * NS_PER_MS)
// A frame's first samples are decided on its first readings, so those come as often as samples do.
#define EAGER_TICK_NS (NS_PER_MS / 2)
#define EAGER_LINGER_NS (10 * NS_PER_MS)

enum {
	MOST_ANCHORS = 4,
	INNER_BYTES = 2048, // well under the smallest copy
	// A seam with a single sample is still read this often, a few seams to a round.
	LEAST_ATTEMPTS = 3,
	REPEATS_PER_ROUND = 2,
	// A flicker marks about one sample that would get a wrong caller.
	FLICKER_READINGS = 3,
	READINGS_PER_FLICKER = 150,
	EAGER_READINGS = 4 * READINGS_PER_FLICKER,
	HISTORY_READINGS = 2048,
};

// Consecutive readings that gave the same callers.
struct answer {
	int64_t first_ns, last_ns;
	uint32_t readings;
	uint32_t stack; // of the callers; 0 until a sample takes it
	VEC(uint32_t) frames;
};

struct seam {
	uint64_t key;
	pid_t tid;
	uint32_t history, waiting_samples, attempts;
	bool has_new_sample;
	struct walk end; // where the latest walk stopped, without its frames
	// The outermost return addresses in the copy: the live stack must still have them.
	struct walk_frame anchors[MOST_ANCHORS];
	size_t anchor_count;
	bool anchors_are_exact;
	VEC(struct answer) answers;
};

static void seam_free(struct seam *seam)
{
	vec_for_each(answer, &seam->answers)
		vec_deinit(&answer->frames);
	vec_deinit(&seam->answers);
	free(seam);
}

void stitcher_deinit(struct stitcher *stitcher)
{
	vec_for_each(seam, &stitcher->seams)
		seam_free(*seam);
	vec_deinit(&stitcher->seams);
	vec_deinit(&stitcher->histories);
	map_deinit(&stitcher->seam_by_key);
	map_deinit(&stitcher->history_by_frame);
	live_memory_deinit(&stitcher->live);
	walk_deinit(&stitcher->walk);
}

static struct seam *seam_at(struct stitcher *stitcher, pid_t tid, const struct walk *walk)
{
	uint32_t frame = walk->site.frame;
	uint64_t key = hash_u64(map_pair((uint32_t)tid, frame)) +
		       walk->regs.values[stitcher->walker->arch->sp];
	uint32_t index = map_intern(&stitcher->seam_by_key, key, (uint32_t)stitcher->seams.count);
	if (index < stitcher->seams.count)
		return stitcher->seams.items[index];

	uint32_t history =
		map_intern(&stitcher->history_by_frame, frame, (uint32_t)stitcher->histories.count);
	vec_resize(&stitcher->histories, stitcher->history_by_frame.count);
	struct seam *seam = xmemdup(&(struct seam){key, tid, history}, sizeof(*seam));
	vec_push(&stitcher->seams, seam);
	return seam;
}

// As when one large frame fills the rest of the copy.
static bool has_only_inner_frames(const struct walk *walk)
{
	const struct walk_frame *first = walk->frames.items, *last = &vec_last(&walk->frames);
	while (first < last && !first->slot)
		first++;
	return last->slot - first->slot < INNER_BYTES;
}

struct seam *stitcher_add(struct stitcher *stitcher, pid_t tid, const struct walk *walk)
{
	struct seam *seam = seam_at(stitcher, tid, walk);
	seam->waiting_samples++;
	seam->has_new_sample = true;
	seam->end = (struct walk){.regs = walk->regs,
				  .site = walk->site,
				  .found_by_frame_pointer = walk->found_by_frame_pointer};
	// Inner frames come and go too fast to be found again. With only those in the copy, it is
	// enough that the outermost function still seems to be calling something.
	size_t steady =
		has_only_inner_frames(walk) ? 0 : MIN(walk->frames.count / 4, (size_t)MOST_ANCHORS);
	seam->anchors_are_exact = steady || !walk->site.is_return || !walk->site.range.has_rules;
	seam->anchor_count = MAX(steady, 1);
	memcpy(seam->anchors, walk->frames.items + walk->frames.count - seam->anchor_count,
	       seam->anchor_count * sizeof(*seam->anchors));
	return seam;
}

static bool agrees_with_copy(struct stitcher *stitcher, const struct seam *seam,
			     const struct code_space *space, const struct stack_memory *memory)
{
	for (size_t i = 0; i < seam->anchor_count; i++) {
		const struct walk_frame *anchor = &seam->anchors[i];
		uint64_t pc = anchor->pc;
		if (anchor->slot && !stack_read(memory, anchor->slot, &pc))
			return false;
		pc &= stitcher->walker->arch->address_mask;
		if (pc != anchor->pc && (seam->anchors_are_exact ||
					 !walk_stopped_in(stitcher->walker, space, &seam->end, pc)))
			return false;
	}
	return true;
}

// Leaves the callers in the stitcher's walk.
static bool read_callers(struct stitcher *stitcher, const struct seam *seam,
			 const struct code_space *space)
{
	struct stack_memory memory = live_memory_view(&stitcher->live, seam->tid);
	walk_resume(&stitcher->walk, &seam->end);
	return agrees_with_copy(stitcher, seam, space, &memory) &&
	       walk_on(stitcher->walker, space, &memory, true, &stitcher->walk) == WALK_ROOT;
}

static bool answer_matches(const struct answer *answer, const struct walk *walk)
{
	if (answer->frames.count != walk->frames.count)
		return false;
	for (size_t i = 0; i < walk->frames.count; i++) {
		if (answer->frames.items[i] != walk->frames.items[i].frame)
			return false;
	}
	return true;
}

static void note_answer(struct seam *seam, struct seam_history *history, const struct walk *walk)
{
	int64_t now_ns = monotonic_ns();
	struct answer *last = seam->answers.count ? &vec_last(&seam->answers) : NULL;
	history->readings++;
	if (last && answer_matches(last, walk)) {
		last->last_ns = now_ns;
		last->readings++;
		return;
	}
	history->flickers += last && last->readings <= FLICKER_READINGS;
	struct answer answer = {now_ns, now_ns, 1};
	vec_for_each(frame, &walk->frames)
		vec_push(&answer.frames, frame->frame);
	vec_push(&seam->answers, answer);
}

static void read_seam(struct stitcher *stitcher, struct seam *seam)
{
	struct seam_history *history = &stitcher->histories.items[seam->history];
	struct code_space space;
	seam->attempts++;
	if (!stitcher->space_of(stitcher->context, seam->tid, &space))
		return;
	if (read_callers(stitcher, seam, &space))
		note_answer(seam, history, &stitcher->walk);
	else
		history->failures += seam->has_new_sample;
	if (history->readings + history->failures < EAGER_READINGS)
		stitcher->eager_until_ns = monotonic_ns() + EAGER_LINGER_NS;
	if (history->readings + history->failures > HISTORY_READINGS)
		*history = (struct seam_history){history->readings / 2, history->failures / 2,
						 history->flickers / 2};
}

static void forget_idle_seams(struct stitcher *stitcher, int64_t now_ns)
{
	for (size_t i = stitcher->seams.count; i--;) {
		struct seam *seam = stitcher->seams.items[i];
		if (seam->waiting_samples ||
		    (seam->answers.count &&
		     now_ns - vec_last(&seam->answers).last_ns < READING_REACH_NS))
			continue;
		stitcher->seams.items[i] = vec_last(&stitcher->seams);
		map_put(&stitcher->seam_by_key, stitcher->seams.items[i]->key, (uint32_t)i);
		stitcher->seams.count--;
		map_remove(&stitcher->seam_by_key, seam->key);
		seam_free(seam);
	}
}

void stitcher_read(struct stitcher *stitcher)
{
	int64_t start_ns = monotonic_ns();
	unsigned repeats = 0;
	forget_idle_seams(stitcher, start_ns);
	// The newest come last, and are the likeliest to be found intact.
	for (size_t i = stitcher->seams.count; i--;) {
		struct seam *seam = stitcher->seams.items[i];
		bool repeat = !seam->has_new_sample && seam->answers.count &&
			      seam->attempts < LEAST_ATTEMPTS && repeats++ < REPEATS_PER_ROUND;
		if (seam->has_new_sample)
			stitcher->alert_until_ns = start_ns + STITCH_WAIT_NS;
		if (!(seam->has_new_sample || repeat) ||
		    monotonic_ns() - start_ns > ROUND_BUDGET_NS)
			continue;
		read_seam(stitcher, seam);
		seam->has_new_sample = false;
	}
}

int64_t stitcher_next_reading_ns(const struct stitcher *stitcher, int64_t now_ns)
{
	if (now_ns >= stitcher->alert_until_ns)
		return INT64_MAX;
	int64_t tick_ns = now_ns < stitcher->eager_until_ns ? EAGER_TICK_NS : READING_TICK_NS;
	// At even steps, readings can keep time with a program and always miss one of its callers.
	return tick_ns / 2 + (int64_t)(hash_u64((uint64_t)now_ns) % (uint64_t)tick_ns);
}

static bool speaks_for(const struct answer *answer, int64_t time_ns)
{
	return time_ns > answer->first_ns - READING_REACH_NS &&
	       time_ns < answer->last_ns + READING_REACH_NS;
}

// Samples are decided in time order, so answers from well before this one are of no more use.
static void drop_old_answers(struct seam *seam, int64_t time_ns)
{
	size_t old = 0;
	for (; old + 1 < seam->answers.count && seam->answers.items[old + 1].first_ns <= time_ns;
	     old++)
		vec_deinit(&seam->answers.items[old].frames);
	seam->answers.count -= old;
	memmove(seam->answers.items, seam->answers.items + old,
		seam->answers.count * sizeof(struct answer));
}

enum sample_kind stitcher_decide(struct stitcher *stitcher, struct seam *seam, int64_t time_ns,
				 uint32_t *callers)
{
	const struct seam_history *history = &stitcher->histories.items[seam->history];
	seam->waiting_samples--;
	*callers = STACK_TRUNCATED;
	if (!seam->answers.count)
		return SAMPLE_CUT_COPY;
	drop_old_answers(seam, time_ns);
	if (history->flickers * READINGS_PER_FLICKER > history->readings)
		return SAMPLE_CUT_UNSTABLE;
	// Where most readings fail, those that succeed may all be of the caller that stays longest.
	if (history->failures > history->readings)
		return SAMPLE_CUT_COPY;

	struct answer *answer = seam->answers.items;
	if (time_ns > answer->last_ns && seam->answers.count > 1 &&
	    speaks_for(answer + 1, time_ns)) {
		if (speaks_for(answer, time_ns))
			return SAMPLE_CUT_UNSTABLE;
		answer++;
	}
	// One reading made before the sample is no evidence of what came after.
	if (!speaks_for(answer, time_ns) || (time_ns > answer->last_ns && answer->readings < 2))
		return SAMPLE_CUT_COPY;
	if (!answer->stack)
		answer->stack = stacks_extend(stitcher->stacks, STACK_ROOT, answer->frames.items,
					      answer->frames.count);
	*callers = answer->stack;
	return SAMPLE_STITCHED;
}
