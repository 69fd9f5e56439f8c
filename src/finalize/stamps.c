#include "finalize/stamps.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"
#include "store/result/sample_reader.h"

#include <assert.h>

#define BOOKED_PIECE_NS ((uint64_t)NS_PER_MS)
enum { MOST_BOOKED_PIECES = 128 };

// The collector writes a long wait in pieces, unless it is suspended. A forged trace could make
// samples without end out of a few records, so together they may last only so many of the longest.
enum { FREE_LONG_PIECES = 1 << 20, LONG_PIECES_OF_SAMPLE = 4 };
// Each waiting thread also takes a piece for each frame and mark that passes.
enum { FREE_DIVIDED_PIECES = 1 << 23, DIVIDED_PIECES_OF_SAMPLE = 64 };

void stamper_deinit(struct stamper *s)
{
	vec_deinit(&s->members);
	vec_deinit(&s->amendments);
	layer_deinit(&s->tasks);
	layer_deinit(&s->frames);
	layer_deinit(&s->regions);
	layer_deinit(&s->marks);
	vec_deinit(&s->team_of_span);
	vec_deinit(&s->added);
	vec_deinit(&s->early);
}

static bool is_wholly_paused(const struct stamper *s, const struct span *span)
{
	if (s->profile->span_names.items[span->name].type == SPAN_COUNTER)
		return false; // its value outlasts the pause
	return !timeline_active_ns(s->timeline, span->begin_ns,
				   span->begin_ns + MAX(span->length_ns, 1));
}

// A program that runs on may announce more while the collector reads its last records.
static bool is_after_the_end(const struct stamper *s, const struct span *span)
{
	return s->timeline->ended && span->begin_ns > s->profile->elapsed_ns;
}

ORDER_BY(compare_spans, struct span, begin_ns)

static void settle_spans(struct stamper *s)
{
	struct profile *profile = s->profile;
	size_t kept = 0;
	vec_for_each(span, &profile->spans) {
		if (!is_wholly_paused(s, span) && !is_after_the_end(s, span))
			profile->spans.items[kept++] = *span;
	}
	profile->spans.count = kept;
	vec_sort_stable(&profile->spans, compare_spans);
}

static uint64_t run_key(uint32_t region, uint64_t begin_ns)
{
	return hash_u64(begin_ns) + region;
}

static void join_run(struct stamper *s, uint32_t thread, uint32_t run)
{
	const struct span *span = &s->profile->spans.items[run];
	layer_add(&s->regions, (struct stretch){span->begin_ns, span->begin_ns + span->length_ns,
						thread, run + 1});
	vec_resize(&s->team_of_span, MAX(s->team_of_span.count, (size_t)run + 1));
	s->team_of_span.items[run]++;
}

static void layer_spans(struct stamper *s)
{
	struct profile *profile = s->profile;
	scoped_free uint64_t *frames_of_name = xcalloc(profile->span_names.count, sizeof(uint64_t));
	scoped(map) struct map run_by_start = {0};
	for (uint32_t index = 0; index < profile->spans.count; index++) {
		struct span *span = &profile->spans.items[index];
		uint32_t type = profile->span_names.items[span->name].type;
		struct stretch stretch = {span->begin_ns, span->begin_ns + span->length_ns,
					  span->thread, span->name};
		if (type == SPAN_TASK) {
			layer_add(&s->tasks, stretch);
		} else if (type == SPAN_REGION) {
			join_run(s, span->thread, index);
			map_put(&run_by_start, run_key(span->name, span->begin_ns), index);
		} else if (type == SPAN_FRAME) {
			span->value = ++frames_of_name[span->name];
			stretch.owner = profile->threads.items[span->thread].process;
			stretch.value = index + 1;
			layer_add(&s->frames, stretch);
		}
	}
	vec_for_each(member, &s->members) {
		uint32_t run = map_get(&run_by_start, run_key(member->span_name, member->begin_ns));
		if (run != MAP_NONE)
			join_run(s, member->thread, run);
	}
	layer_flatten(&s->tasks);
	layer_flatten(&s->frames);
	layer_flatten(&s->regions);
}

void stamper_prepare(struct stamper *s)
{
	settle_spans(s);
	layer_spans(s);
	vec_for_each(interval, &s->profile->intervals) {
		if (interval->type == INTERVAL_MARK)
			layer_add(&s->marks,
				  (struct stretch){interval->begin_ns, interval->end_ns, 0, 1});
	}
	layer_flatten(&s->marks);
	s->is_ready = true;
	vec_for_each(sample, &s->early)
		stamper_add(s, *sample);
	vec_deinit(&s->early);
}

void stamp_sample(const struct stamper *s, struct sample *sample, uint64_t time_ns,
		  uint64_t *until_ns)
{
	assert(s->is_ready);
	uint32_t process = s->profile->threads.items[sample->thread].process;
	uint32_t run = layer_at(&s->regions, sample->thread, time_ns, until_ns);
	sample->task = layer_at(&s->tasks, sample->thread, time_ns, until_ns);
	sample->frame = layer_at(&s->frames, process, time_ns, until_ns);
	sample->region = run ? s->profile->spans.items[run - 1].name : 0;
}

uint64_t plausible_end(struct stamper *s, uint64_t begin_ns, uint64_t end_ns)
{
	end_ns = MAX(MIN(end_ns, s->profile->elapsed_ns), begin_ns);
	uint64_t pieces = (end_ns - begin_ns) / LONGEST_SAMPLE_NS;
	if (s->long_pieces + pieces <=
	    FREE_LONG_PIECES + LONG_PIECES_OF_SAMPLE * ++s->lasting_count) {
		s->long_pieces += pieces;
		return end_ns;
	}
	note_partial(s->profile, "waits that are too long to be true were cut short");
	return begin_ns + LONGEST_SAMPLE_NS;
}

void stamper_add_pieces(struct stamper *s, struct sample piece, uint64_t begin_ns, uint64_t end_ns)
{
	const struct stream *stream = &s->profile->streams.items[piece.stream];
	assert(stream_lasts(stream));
	bool is_shared = stream->timing == TIMING_SHARED;
	uint64_t most_divided = FREE_DIVIDED_PIECES + DIVIDED_PIECES_OF_SAMPLE * s->lasting_count;
	for (uint64_t until_ns = begin_ns; (piece.time_ns = until_ns) < end_ns;) {
		until_ns = end_ns;
		if (timeline_is_paused(s->timeline, piece.time_ns, &until_ns))
			continue;
		until_ns = MIN(end_ns, piece.time_ns + LONGEST_SAMPLE_NS);
		uint64_t change_ns = until_ns;
		layer_at(&s->marks, 0, piece.time_ns, &change_ns);
		if (!is_shared)
			stamp_sample(s, &piece, piece.time_ns, &change_ns);
		if (s->piece_count < most_divided)
			until_ns = change_ns;
		else if (s->piece_count == most_divided)
			note_partial(s->profile, "waits span too many tasks, frames and marks, so "
						 "later ones count where they began");
		assert(until_ns > piece.time_ns);
		// A program may pause very often, so a piece passes over pauses and only weighs
		// less.
		piece.weight = timeline_active_ns(s->timeline, piece.time_ns, until_ns) *
			       (is_shared ? piece.concurrency : 1);
		vec_push(&s->added, piece);
		s->piece_count++;
		if (*stream->count)
			piece.kind = SAMPLE_CONTINUED;
	}
}

void stamper_add(struct stamper *s, struct sample sample)
{
	const struct stream *stream = &s->profile->streams.items[sample.stream];
	uint64_t threads = stream->timing == TIMING_SHARED ? sample.concurrency : 1;
	if (!stream_lasts(stream) || !threads) {
		vec_push(&s->added, sample);
	} else if (!s->is_ready) {
		vec_push(&s->early, sample);
	} else {
		uint64_t end_ns =
			sample.time_ns + MIN(sample.weight / threads, (uint64_t)INT64_MAX);
		stamp_sample(s, &sample, sample.time_ns, NULL);
		stamper_add_pieces(s, sample, sample.time_ns,
				   plausible_end(s, sample.time_ns, end_ns));
	}
}

// What the samples of one thread have shown so far; 0 for never.
struct thread_times {
	uint64_t sampled_ns, unbooked_since_ns;
};

static void add_sampled(struct stamper *s, struct sample sample, struct thread_times *times)
{
	// A remainder has the stack of the thread's last sample, and so its pause and task too.
	if (sample.kind != SAMPLE_REMAINDER || !times->sampled_ns)
		times->sampled_ns = sample.time_ns;
	times->unbooked_since_ns = times->unbooked_since_ns ?: sample.time_ns;
	if (timeline_is_paused(s->timeline, times->sampled_ns, NULL))
		return;
	stamp_sample(s, &sample, times->sampled_ns, NULL);
	vec_for_each(amendment, &s->amendments)
		amendment->amend(amendment->context, &sample, times->sampled_ns);
	samples_append(mixed_samples(s->profile), sample);
}

// Any active moment within `reach_ns`, since even steps could keep time with periodic tasks.
static uint64_t moment_near(const struct timeline *timeline, uint64_t time_ns, uint64_t reach_ns)
{
	uint64_t near_ns = time_ns - reach_ns + hash_u64(time_ns) % (2 * reach_ns + 1);
	return timeline_is_paused(timeline, near_ns, NULL) ? time_ns : near_ns;
}

// Time that was not sampled has no moment of its own, and tasks and pauses may change far more
// often than it is booked. So its pieces are spread evenly over the stretch in which it arose.
static void add_booked(struct stamper *s, struct sample booked, struct thread_times *times)
{
	uint64_t end_ns = booked.time_ns, amount_ns = booked.weight;
	uint64_t since_ns = times->unbooked_since_ns ?: end_ns;
	uint64_t length_ns =
		MIN(MAX(MIN(end_ns - since_ns, (uint64_t)BOOKING_PERIOD_NS), amount_ns), end_ns);
	// None of it arose while the sampler was off.
	if (s->timeline->has_sampled_pauses)
		length_ns = MIN(length_ns, end_ns - timeline_booking_start(s->timeline, end_ns));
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
		if (timeline_is_paused(s->timeline,
				       s->timeline->has_sampled_pauses ? time_ns : end_ns, NULL))
			continue;
		stamp_sample(s, &piece, moment_near(s->timeline, time_ns, half_step_ns), NULL);
		if (piece.task == run.task && piece.frame == run.frame &&
		    piece.region == run.region)
			piece.weight += run.weight;
		else if (run.weight)
			samples_append(mixed_samples(s->profile), run);
		run = piece;
	}
	if (run.weight)
		samples_append(mixed_samples(s->profile), run);
}

ORDER_BY(compare_samples, struct sample, time_ns)

// Pieces were stamped as they were cut.
static void append_added(struct stamper *s, size_t *next, uint64_t before_ns)
{
	for (; *next < s->added.count && s->added.items[*next].time_ns < before_ns; ++*next) {
		struct sample sample = s->added.items[*next];
		if (!stream_lasts(&s->profile->streams.items[sample.stream]))
			stamp_sample(s, &sample, sample.time_ns, NULL);
		if (!timeline_is_paused(s->timeline, sample.time_ns, NULL))
			samples_append(mixed_samples(s->profile), sample);
	}
}

struct error *stamper_finish(struct stamper *s)
{
	struct profile *profile = s->profile;
	if (!profile->spans.count && !s->timeline->pauses.count && !s->added.count &&
	    !s->amendments.count)
		return NULL;
	vec_sort_stable(&s->added, compare_samples);
	scoped(sample_reader) struct sample_reader reader = {profile};
	sample_reader_take(&reader, mixed_samples(profile));
	scoped_free struct thread_times *of_thread =
		xcalloc(profile->threads.count, sizeof(*of_thread));
	size_t next = 0;
	for (struct sample sample; sample_reader_next(&reader, &sample);) {
		append_added(s, &next, sample.time_ns);
		(sample.kind == SAMPLE_NOT_SAMPLED ? add_booked : add_sampled)(
			s, sample, &of_thread[sample.thread]);
	}
	append_added(s, &next, UINT64_MAX);
	samples_finish(mixed_samples(profile));
	vec_deinit(&s->added);
	return take_pointer(&reader.failure);
}
