#include "analysis/waits/finalize/episodes.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"
#include "store/result/sample_reader.h"

// The collector books the time that it could not sample about this often.
#define BOOKING_PERIOD_NS ((uint64_t)(100 * NS_PER_MS))
#define BOOKED_PIECE_NS ((uint64_t)NS_PER_MS)
enum { MOST_BOOKED_PIECES = 128 };

void activity_deinit(struct activity *a)
{
	vec_deinit(&a->texts);
	map_deinit(&a->text_by_id);
	vec_deinit(&a->annotations);
	vec_deinit(&a->episodes);
	vec_deinit(&a->members);
	vec_deinit(&a->woken);
	vec_deinit(&a->readings);
	vec_deinit(&a->works);
	vec_deinit(&a->lives);
	vec_deinit(&a->team_of_span);
	map_deinit(&a->object_by_address);
	layer_deinit(&a->tasks);
	layer_deinit(&a->frames);
	layer_deinit(&a->regions);
	layer_deinit(&a->calls);
	layer_deinit(&a->runs);
	layer_deinit(&a->preemptions);
	layer_deinit(&a->marks);
	layer_deinit(&a->woken_counts);
	vec_deinit(&a->off_cpu);
}

void activity_see_thread(struct activity *a, uint32_t thread, uint64_t time_ns)
{
	if (thread >= a->lives.count)
		vec_resize(&a->lives, thread + 1);
	struct life *life = &a->lives.items[thread];
	*life = (struct life){life->is_seen ? MIN(life->first_ns, time_ns) : time_ns,
			      MAX(life->last_ns, time_ns), true};
}

const char *activity_text(const struct activity *a, uint32_t id)
{
	uint32_t index = map_get(&a->text_by_id, id);
	return index == MAP_NONE ? a->profile->span_names.items[0].name : a->texts.items[index];
}

static bool is_wholly_paused(const struct activity *a, const struct span *span)
{
	if (a->profile->span_names.items[span->name].type == SPAN_COUNTER)
		return false; // its value outlasts the pause
	return !timeline_active_ns(a->timeline, span->begin_ns,
				   span->begin_ns + MAX(span->length_ns, 1));
}

// A program that runs on may announce more while the collector reads its last records.
static bool is_after_the_end(const struct activity *a, const struct span *span)
{
	return a->timeline->ended && span->begin_ns > a->profile->elapsed_ns;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;
	return COMPARE(a->begin_ns, b->begin_ns);
}

static void settle_spans(struct activity *a)
{
	struct profile *profile = a->profile;
	size_t kept = 0;
	vec_for_each(span, &profile->spans) {
		if (!is_wholly_paused(a, span) && !is_after_the_end(a, span))
			profile->spans.items[kept++] = *span;
	}
	profile->spans.count = kept;
	vec_sort_stable(&profile->spans, compare_spans);
}

static uint64_t run_key(uint32_t region, uint64_t begin_ns)
{
	return hash_u64(begin_ns) + region;
}

static void join_run(struct activity *a, uint32_t thread, uint32_t run)
{
	const struct span *span = &a->profile->spans.items[run];
	struct stretch stretch = {span->begin_ns, span->begin_ns + span->length_ns, thread,
				  span->name};
	layer_add(&a->regions, stretch);
	stretch.value = run + 1;
	layer_add(&a->runs, stretch);
	vec_resize(&a->team_of_span, MAX(a->team_of_span.count, (size_t)run + 1));
	a->team_of_span.items[run]++;
}

static void layer_spans(struct activity *a)
{
	struct profile *profile = a->profile;
	scoped_free uint64_t *frames_of_name = xcalloc(profile->span_names.count, sizeof(uint64_t));
	scoped(map) struct map run_by_start = {0};
	for (uint32_t index = 0; index < profile->spans.count; index++) {
		struct span *span = &profile->spans.items[index];
		uint32_t type = profile->span_names.items[span->name].type;
		struct stretch stretch = {span->begin_ns, span->begin_ns + span->length_ns,
					  span->thread, span->name};
		if (type == SPAN_TASK) {
			layer_add(&a->tasks, stretch);
		} else if (type == SPAN_REGION) {
			join_run(a, span->thread, index);
			map_put(&run_by_start, run_key(span->name, span->begin_ns), index);
		} else if (type == SPAN_FRAME) {
			span->value = ++frames_of_name[span->name];
			stretch.owner = activity_process(a, span->thread);
			stretch.value = index + 1;
			layer_add(&a->frames, stretch);
		}
	}
	vec_for_each(member, &a->members) {
		uint32_t run = map_get(&run_by_start, run_key(member->object, member->begin_ns));
		if (run != MAP_NONE)
			join_run(a, member->thread, run);
	}
	layer_flatten(&a->tasks);
	layer_flatten(&a->frames);
	layer_flatten(&a->regions);
	layer_flatten(&a->runs);
}

void activity_stamp(const struct activity *a, struct sample *row, uint64_t *until_ns)
{
	row->task = layer_at(&a->tasks, row->thread, row->time_ns, until_ns);
	row->frame = layer_at(&a->frames, activity_process(a, row->thread), row->time_ns, until_ns);
	row->region = layer_at(&a->regions, row->thread, row->time_ns, until_ns);
}

static uint64_t active_part(const struct timeline *timeline, uint64_t amount_ns, uint64_t begin_ns,
			    uint64_t end_ns)
{
	uint64_t active_ns = timeline_active_ns(timeline, begin_ns, end_ns);
	return active_ns >= end_ns - begin_ns || begin_ns >= end_ns
		       ? amount_ns
		       : (uint64_t)((double)amount_ns * (double)active_ns /
				    (double)(end_ns - begin_ns));
}

// What the rows of one thread have shown so far; 0 for never.
struct thread_times {
	uint64_t sampled_ns, unbooked_since_ns;
};

static void stamp_at(const struct activity *a, struct sample *row, uint64_t time_ns)
{
	uint64_t own_ns = row->time_ns;
	row->time_ns = time_ns;
	activity_stamp(a, row, &(uint64_t){0});
	row->time_ns = own_ns;
}

static void add_sampled(struct activity *a, struct sample sample, struct thread_times *times)
{
	// A remainder has the stack of the thread's last sample, and so its pause and task too.
	if (sample.kind != SAMPLE_REMAINDER || !times->sampled_ns)
		times->sampled_ns = sample.time_ns;
	times->unbooked_since_ns = times->unbooked_since_ns ?: sample.time_ns;
	uint64_t until_ns = 0, time_ns = times->sampled_ns;
	if (timeline_is_paused(a->timeline, time_ns, &until_ns))
		return;
	stamp_at(a, &sample, time_ns);
	uint32_t call = layer_at(&a->calls, sample.thread, time_ns, &until_ns);
	sample.concurrency += layer_at(&a->woken_counts, 0, time_ns, &until_ns);
	sample.labels[0] = call ? a->episodes.items[call - 1].object : 0;
	samples_append(mixed_samples(a->profile), sample);
}

// Any active moment within `reach_ns`, since even steps could keep time with periodic tasks.
static uint64_t moment_near(const struct timeline *timeline, uint64_t time_ns, uint64_t reach_ns)
{
	uint64_t near_ns = time_ns - reach_ns + hash_u64(time_ns) % (2 * reach_ns + 1);
	return timeline_is_paused(timeline, near_ns, &(uint64_t){0}) ? time_ns : near_ns;
}

// Time that was not sampled has no moment of its own, and tasks and pauses may change far more
// often than it is booked. So its pieces are spread evenly over the stretch in which it arose.
static void add_booked(struct activity *a, struct sample booked, struct thread_times *times)
{
	uint64_t end_ns = booked.time_ns, amount_ns = booked.weight;
	uint64_t since_ns = times->unbooked_since_ns ?: end_ns;
	uint64_t length_ns = MIN(MAX(MIN(end_ns - since_ns, BOOKING_PERIOD_NS), amount_ns), end_ns);
	uint64_t pieces = MIN(amount_ns / BOOKED_PIECE_NS + 1, (uint64_t)MOST_BOOKED_PIECES);
	uint64_t half_step_ns = length_ns / (2 * pieces);
	times->unbooked_since_ns = end_ns;
	struct sample run = booked;
	run.weight = 0;
	for (uint64_t left = pieces; left; left--) {
		struct sample piece = booked;
		uint64_t time_ns = end_ns - half_step_ns * (2 * left - 1);
		piece.weight = amount_ns / left;
		amount_ns -= piece.weight;
		// Nothing arises in the collector's own pauses, unless it samples through them.
		if (timeline_is_paused(a->timeline, a->timeline->program_pauses ? time_ns : end_ns,
				       &(uint64_t){0}))
			continue;
		stamp_at(a, &piece, moment_near(a->timeline, time_ns, half_step_ns));
		if (piece.task == run.task && piece.frame == run.frame &&
		    piece.region == run.region)
			piece.weight += run.weight;
		else if (run.weight)
			samples_append(mixed_samples(a->profile), run);
		run = piece;
	}
	if (run.weight)
		samples_append(mixed_samples(a->profile), run);
}

static struct error *replay_samples(struct activity *a)
{
	struct profile *profile = a->profile;
	scoped(sample_reader) struct sample_reader reader = {profile};
	sample_reader_take(&reader, mixed_samples(profile));
	scoped_free struct thread_times *of_thread =
		xcalloc(profile->threads.count, sizeof(*of_thread));
	size_t next = 0;
	for (struct sample sample; sample_reader_next(&reader, &sample);) {
		while (next < a->off_cpu.count && a->off_cpu.items[next].time_ns < sample.time_ns)
			samples_append(mixed_samples(profile), a->off_cpu.items[next++]);
		(sample.kind == SAMPLE_NOT_SAMPLED ? add_booked : add_sampled)(
			a, sample, &of_thread[sample.thread]);
	}
	while (next < a->off_cpu.count)
		samples_append(mixed_samples(profile), a->off_cpu.items[next++]);
	samples_finish(mixed_samples(profile));
	return take_pointer(&reader.failure);
}

struct error *activity_join(struct activity *a)
{
	// The collector's own pauses are in no window; those that it samples through are.
	vec_for_each(part, &a->profile->concurrency)
		part->length_ns =
			active_part(a->timeline, part->length_ns, part->begin_ns, part->end_ns);
	pair_annotations(a);
	if (profile_info(a->profile, INFO_RECORDS_WAITS)) {
		a->wait_stream = profile_add_stream(a->profile, &wait_stream);
		a->preempted_stream = profile_add_stream(a->profile, &preempted_stream);
		a->blame_stream = profile_add_stream(a->profile, &blame_stream);
	}
	if (a->wait_stream || a->profile->label_values.count > 1)
		profile_add_label(a->profile, &sync_object_label);
	if (!a->profile->spans.count && !a->episodes.count && !a->timeline->pauses.count)
		return NULL;
	settle_spans(a);
	layer_spans(a);
	end_waits_at_waking(a);
	count_woken_threads(a);
	add_off_cpu_rows(a);
	correct_imbalance(a);
	return replay_samples(a);
}
