#include "finalize/window.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "finalize/analysis.h"
#include "finalize/window_survey.h"
#include "store/trace/format.h"
#include "store/trace/standing.h"

#include <inttypes.h>
#include <xxhash.h>

// Balances lie around this, since a map holds nothing negative.
#define EVEN_BALANCE (UINT32_C(1) << 31)

struct running_total {
	uint64_t count, enabled_ns, running_ns;
};

struct window {
	const struct trace_layout *const *layouts;
	trace_visitor *visit;
	void *context;
	struct survey survey;
	bool is_cut; // it begins after the collection did
	bool is_in_reach, is_restating;

	// The totals as they were last written before the window.
	bool has_baselines;
	VEC(struct running_total) baselines;
	struct map baseline_by_key;
	uint64_t flushed_ns, events_read_ns;

	struct standing standing;
	struct map balance_by_chain; // how many more ends than begins the window has
};

static void window_deinit(struct window *w)
{
	survey_deinit(&w->survey);
	vec_deinit(&w->baselines);
	map_deinit(&w->baseline_by_key);
	standing_deinit(&w->standing);
	map_deinit(&w->balance_by_chain);
}

static struct error *pass_number(struct window *w, const char *key, uint64_t number)
{
	scoped_free char *text = xasprintf("%" PRIu64, number);
	return w->visit(w->context, &(struct trace_record){TRACE_INFO, .info = {key, text}});
}

static struct error *pass_state(struct window *w, enum trace_change change, const char *text)
{
	return w->visit(
		w->context,
		&(struct trace_record){TRACE_STATE, .state = {w->survey.begin_ns, change, text}});
}

// A thread that is gone is defined only if it is needed, and is not counted then.
static struct error *pass_of_thread(struct window *w, const struct trace_record *record,
				    uint32_t id)
{
	struct surveyed_thread *thread = survey_thread(&w->survey, id);
	if (thread && thread->is_gone && !thread->is_revived) {
		thread->is_revived = true;
		TRY(w->visit(w->context,
			     &(struct trace_record){TRACE_THREAD, .thread = thread->record}));
	}
	return w->visit(w->context, record);
}

static struct running_total since_baseline(struct window *w, uint64_t key,
					   struct running_total total)
{
	uint32_t index =
		vec_intern(&w->baselines, &w->baseline_by_key, key, (struct running_total){0});
	struct running_total *base = &w->baselines.items[index];
	if (!w->has_baselines)
		*base = total;
	return (struct running_total){total.count - MIN(total.count, base->count),
				      total.enabled_ns - MIN(total.enabled_ns, base->enabled_ns),
				      total.running_ns - MIN(total.running_ns, base->running_ns)};
}

static struct error *cut_info(struct window *w, const struct trace_record *record)
{
	const char *key = record->info.key;
	struct running_total total = {0};
	if (strcmp(key, INFO_START_UNIX_NS) == 0)
		return NULL;
	if (!info_is_a_sum(key) || !parse_unsigned(record->info.value, &total.count))
		return w->visit(w->context, record);
	return pass_number(w, key, since_baseline(w, XXH3_64bits(key, strlen(key)), total).count);
}

// The samples of an event say exactly what fell in the window, and its counter only roughly.
static void cut_event(struct window *w, struct trace_event *event)
{
	struct running_total total = {event->count, event->enabled_ns, event->running_ns};
	total = since_baseline(w, map_pair(TRACE_EVENT, event->id), total);
	event->count = total.count;
	event->enabled_ns = total.enabled_ns;
	event->running_ns = total.running_ns;
	if (event->period)
		event->flags &= ~(uint32_t)EVENT_HAS_COUNT;
	else if (!w->has_baselines)
		w->events_read_ns = w->flushed_ns;
}

static bool cut_sample(const struct window *w, struct trace_sample *sample)
{
	if (sample->time_ns <= w->survey.begin_ns)
		return false;
	if (!sample->event)
		sample->weight_ns = MIN(sample->weight_ns, sample->time_ns - w->survey.begin_ns);
	// What an event's samples have missed is booked once, for the whole run.
	return !sample->event || sample->kind != SAMPLE_NOT_SAMPLED;
}

// Returns the share of the stretch that is left; less than 0 if it was over before the window.
static double cut_stretch(const struct window *w, uint64_t *time_ns, uint64_t *length_ns)
{
	if (*time_ns > w->survey.begin_ns)
		return 1;
	uint64_t before_ns = w->survey.begin_ns - *time_ns, whole_ns = *length_ns;
	if (whole_ns <= before_ns)
		return -1;
	*time_ns += before_ns;
	*length_ns -= before_ns;
	return (double)*length_ns / (double)whole_ns;
}

static uint64_t share_of(uint64_t amount, double share)
{
	return share < 1 ? (uint64_t)((double)amount * share) : amount;
}

static bool cut_episode(const struct window *w, struct trace_episode *episode)
{
	if (episode->time_ns > w->survey.begin_ns)
		return true;
	double share = cut_stretch(w, &episode->time_ns, &episode->length_ns);
	if (share < 0 || episode->type == EPISODE_QUEUE_READING)
		return false;
	episode->flags &= ~(uint32_t)EPISODE_CONTINUES;
	if (episode->type == EPISODE_REGION) {
		episode->imbalance_ns = share_of(episode->imbalance_ns, share);
		episode->idle_ns = share_of(episode->idle_ns, share);
	}
	return true;
}

static bool cut_concurrency(const struct window *w, struct trace_concurrency *part)
{
	uint64_t window_ns = part->end_ns - part->begin_ns;
	double share = cut_stretch(w, &part->begin_ns, &window_ns);
	part->length_ns = share_of(part->length_ns, MAX(share, 0));
	return share > 0;
}

static uint64_t chain_of(const struct window *w, const struct trace_annotation *a)
{
	return annotation_chain(a, survey_process_of(&w->survey, a->thread));
}

// Returns it as it was.
static uint32_t shift_balance(struct window *w, const struct trace_annotation *a)
{
	bool is_end = a->type == ANNOTATION_KEYED_END || a->type == ANNOTATION_FRAME_END;
	uint64_t chain = chain_of(w, a);
	uint32_t before = map_intern(&w->balance_by_chain, chain, EVEN_BALANCE);
	uint32_t after = is_end ? before + 1 : before - 1;
	if (after == EVEN_BALANCE)
		map_remove(&w->balance_by_chain, chain);
	else
		map_put(&w->balance_by_chain, chain, after);
	return before;
}

static bool is_keyed(const struct trace_annotation *a)
{
	return a->type >= ANNOTATION_KEYED_BEGIN && a->type <= ANNOTATION_FRAME_END;
}

static struct error *cut_annotation(struct window *w, const struct trace_record *record)
{
	if (record->annotation.time_ns <= w->survey.begin_ns) {
		standing_add(&w->standing, record);
		return NULL;
	}
	if (is_keyed(&record->annotation))
		shift_balance(w, &record->annotation);
	return pass_of_thread(w, record, record->annotation.thread);
}

static struct error *cut_state(struct window *w, const struct trace_record *record)
{
	const struct trace_state *state = &record->state;
	if (state->time_ns > w->survey.begin_ns || state->change == TRACE_ENDED)
		return w->visit(w->context, record);
	standing_add(&w->standing, record);
	return NULL;
}

static struct error *cut_thread(struct window *w, struct trace_record *record)
{
	const struct surveyed_thread *thread = survey_thread(&w->survey, record->thread.id);
	if (thread && thread->is_gone)
		return NULL;
	record->thread.continues = thread && thread->record.continues;
	return w->visit(w->context, record);
}

static struct error *cut_own(struct window *w, struct trace_record record)
{
	const struct trace_layout *const *layout = w->layouts;
	while ((*layout)->kind != record.kind)
		layout++;
	_Alignas(max_align_t) char fields[TRACE_OWN_BYTES];
	record.own = memcpy(fields, record.own, sizeof(fields));
	uint64_t *time_ns = trace_layout_time(*layout, fields, "time_ns");
	uint64_t *length_ns = trace_layout_time(*layout, fields, "length_ns");
	if (time_ns && cut_stretch(w, time_ns, length_ns ?: &(uint64_t){0}) < 0)
		return NULL;
	return w->visit(w->context, &record);
}

static struct error *cut(struct window *w, struct trace_record record)
{
	switch (record.kind) {
	case TRACE_INFO:
		return cut_info(w, &record);
	case TRACE_STATE:
		return cut_state(w, &record);
	case TRACE_THREAD:
		return cut_thread(w, &record);
	case TRACE_SAMPLE:
		return cut_sample(w, &record.sample)
			       ? pass_of_thread(w, &record, record.sample.thread)
			       : NULL;
	case TRACE_ANNOTATION:
		return cut_annotation(w, &record);
	case TRACE_EPISODE:
		return cut_episode(w, &record.episode)
			       ? pass_of_thread(w, &record, record.episode.thread)
			       : NULL;
	case TRACE_CONCURRENCY:
		return cut_concurrency(w, &record.concurrency) ? w->visit(w->context, &record)
							       : NULL;
	case TRACE_CALL_COUNT:
		record.call_count.count =
			since_baseline(w, call_count_key(&record.call_count),
				       (struct running_total){record.call_count.count})
				.count;
		break;
	case TRACE_EVENT:
		cut_event(w, &record.event);
		break;
	default:
		break;
	}
	return record.kind < TRACE_KINDS ? w->visit(w->context, &record) : cut_own(w, record);
}

static void follow_segments(struct window *w, const struct trace_state *state)
{
	if (state->change == TRACE_SEGMENT) {
		w->is_restating = w->is_in_reach;
		w->is_in_reach |= state->time_ns == w->survey.segment_ns;
	} else if (state->change == TRACE_ALIVE) {
		w->is_restating = false;
		w->has_baselines |= w->is_in_reach && state->time_ns >= w->survey.flushed_ns;
	} else {
		return;
	}
	w->flushed_ns = state->time_ns;
}

static struct error *see_record(void *context, const struct trace_record *record)
{
	struct window *w = context;
	if (record->kind == TRACE_STATE)
		follow_segments(w, &record->state);
	if (!w->is_in_reach || w->is_restating)
		return NULL;
	return w->is_cut ? cut(w, *record) : w->visit(w->context, record);
}

// Without its thread, or for an event, only an end in the window shows that it was still open.
static bool reaches_window(struct window *w, const struct trace_annotation *a)
{
	const struct surveyed_thread *thread = survey_thread(&w->survey, a->thread);
	if (!thread || map_get(&w->survey.live_processes, thread->record.process) == MAP_NONE)
		return false;
	if (!is_keyed(a))
		return a->type != ANNOTATION_TASK_BEGIN || !thread->is_gone;
	return shift_balance(w, a) > EVEN_BALANCE ||
	       (!thread->is_gone && a->type != ANNOTATION_EVENT_BEGIN);
}

static struct error *pass_standing(struct window *w)
{
	struct trace_state states[2];
	for (size_t i = 0, count = standing_states(&w->standing, states); i < count; i++)
		TRY(pass_state(w, states[i].change, states[i].text));
	standing_reduce(&w->standing, UINT64_MAX, survey_process_of, &w->survey);
	// Ends go to the latest begins first.
	for (size_t i = w->standing.annotations.count; i--;) {
		struct trace_annotation *a = &w->standing.annotations.items[i];
		a->time_ns = reaches_window(w, a) ? w->survey.begin_ns : 0;
	}
	vec_for_each(a, &w->standing.annotations) {
		if (a->time_ns)
			TRY(pass_of_thread(
				w, &(struct trace_record){TRACE_ANNOTATION, .annotation = *a},
				a->thread));
	}
	return NULL;
}

static struct error *begin_cut(struct window *w)
{
	const struct survey *s = &w->survey;
	uint64_t dropped_ns = s->begin_ns - s->started_ns;
	TRY(pass_state(w, TRACE_STARTED, ""));
	TRY(pass_number(w, INFO_DROPPED_NS, dropped_ns));
	return s->start_unix_ns ? pass_number(w, INFO_START_UNIX_NS, s->start_unix_ns + dropped_ns)
				: NULL;
}

static struct error *end_cut(struct window *w)
{
	const struct survey *s = &w->survey;
	uint64_t since_ns = MIN(s->flushed_ns, w->events_read_ns ?: UINT64_MAX);
	TRY(pass_number(w, INFO_TOTALS_LEAD_NS,
			s->begin_ns - CLAMP(since_ns, s->started_ns, s->begin_ns)));
	return pass_standing(w);
}

struct error *window_read(int folder_fd, int trace_fd, const struct trace_layout *const *layouts,
			  trace_visitor *visit, void *context, struct trace_health *health)
{
	if (trace_version(trace_fd) != TRACE_RING_VERSION)
		return trace_read(trace_fd, layouts, visit, context, health);
	scoped(segments) struct segments segments = {0};
	TRY(segments_open(&segments, folder_fd, trace_fd));
	scoped(window) struct window w = {layouts, visit, context};
	TRY(trace_read_segments(trace_fd, &segments, NULL, survey_see, &w.survey, health));
	survey_finish(&w.survey);
	w.is_cut = w.survey.begin_ns > w.survey.started_ns;
	w.is_in_reach = !w.survey.segment_ns;
	w.has_baselines = !w.survey.flushed_ns;
	TRY(w.is_cut ? begin_cut(&w) : NULL);
	TRY(trace_read_segments(trace_fd, &segments, layouts, see_record, &w, health));
	return w.is_cut ? end_cut(&w) : NULL;
}
