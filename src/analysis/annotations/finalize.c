// Pairs the begins and ends of tasks and frames.
#include "base/sort.h"
#include "finalize/analysis.h"
#include "store/trace/standing.h"

// How far an end looks among the begins of its key for one of its own thread.
enum { MOST_PASSED_OVER = 1024 };

struct open_span {
	uint32_t span;
	uint32_t below; // the one that was opened before it in the same chain, or MAP_NONE
	uint32_t depth; // of a nested task
	bool is_open, needs_end;
};

struct pairing {
	struct intake *intake;
	VEC(struct trace_annotation) annotations; // with the profile's times and threads
	struct map name_by_parts;
	VEC(struct open_span) opened;
	struct map top_by_chain;
	uint64_t unmatched_ends;
};

static void pairing_deinit(void *state)
{
	struct pairing *p = state;
	vec_deinit(&p->annotations);
	map_deinit(&p->name_by_parts);
	vec_deinit(&p->opened);
	map_deinit(&p->top_by_chain);
}

static uint32_t add_span(struct pairing *p, const struct trace_annotation *begin,
			 enum span_type type)
{
	struct profile *profile = p->intake->profile;
	const char *text = intake_text(p->intake, type == SPAN_FRAME ? 0 : begin->name);
	const char *domain = intake_text(p->intake, begin->domain);
	// A ring buffer gives a new id to a text that it had forgotten.
	uint64_t key = hash_u64(hash_u64((uintptr_t)text) + (uintptr_t)domain) + type;
	uint32_t name = vec_intern(&profile->span_names, &p->name_by_parts, key,
				   (struct span_name){type, text, domain});
	return (uint32_t)vec_push(&profile->spans,
				  (struct span){begin->time_ns, 0, name, begin->thread,
						type == SPAN_COUNTER ? begin->key : 0});
}

// The begins that an end may close are in one chain.
static uint64_t chain_of(const struct pairing *p, const struct trace_annotation *a)
{
	return annotation_chain(a, p->intake->profile->threads.items[a->thread].process);
}

static void open_span(struct pairing *p, const struct trace_annotation *begin, enum span_type type)
{
	uint64_t chain = chain_of(p, begin);
	struct open_span opened = {add_span(p, begin, type), map_get(&p->top_by_chain, chain),
				   (uint32_t)begin->key, true,
				   begin->type != ANNOTATION_EVENT_BEGIN};
	map_put(&p->top_by_chain, chain, (uint32_t)vec_push(&p->opened, opened));
}

static struct span *span_of(const struct pairing *p, const struct open_span *opened)
{
	return &p->intake->profile->spans.items[opened->span];
}

// Takes it out of its chain, in which it is below `above`, or else on top.
static void close_span(struct pairing *p, uint64_t chain, struct open_span *above,
		       struct open_span *opened, uint64_t time_ns)
{
	span_of(p, opened)->length_ns = time_ns - span_of(p, opened)->begin_ns;
	if (above)
		above->below = opened->below;
	else if (opened->below == MAP_NONE)
		map_remove(&p->top_by_chain, chain);
	else
		map_put(&p->top_by_chain, chain, opened->below);
}

static struct open_span *opened_at(const struct pairing *p, uint32_t index)
{
	return index == MAP_NONE ? NULL : &p->opened.items[index];
}

// Tasks at this depth or deeper are over, though the ends of some may have been dropped.
static void take_nested(struct pairing *p, const struct trace_annotation *a)
{
	uint64_t chain = chain_of(p, a);
	bool is_end = a->type == ANNOTATION_TASK_END, is_matched = false;
	struct open_span *top;
	while ((top = opened_at(p, map_get(&p->top_by_chain, chain))) && top->depth >= a->key) {
		is_matched = is_end && top->depth == a->key;
		close_span(p, chain, NULL, top, a->time_ns);
		top->needs_end = !is_matched;
		top->is_open = false;
	}
	if (is_end)
		p->unmatched_ends += !is_matched;
	else
		open_span(p, a, SPAN_TASK);
}

// It closes the latest begin of its own thread, or else the latest of any.
static void take_keyed_end(struct pairing *p, const struct trace_annotation *end)
{
	uint64_t chain = chain_of(p, end);
	struct open_span *top = opened_at(p, map_get(&p->top_by_chain, chain));
	struct open_span *own = top, *above = NULL;
	for (size_t passed = 0; own && span_of(p, own)->thread != end->thread; passed++) {
		above = own;
		own = passed < MOST_PASSED_OVER ? opened_at(p, own->below) : NULL;
	}
	struct open_span *closed = own ?: top;
	if (!closed) {
		p->unmatched_ends++;
		return;
	}
	close_span(p, chain, own ? above : NULL, closed, end->time_ns);
	closed->is_open = closed->needs_end = false;
}

static void take_annotation(struct pairing *p, const struct trace_annotation *a)
{
	switch (a->type) {
	case ANNOTATION_TASK_BEGIN:
	case ANNOTATION_TASK_END:
		take_nested(p, a);
		break;
	case ANNOTATION_KEYED_BEGIN:
	case ANNOTATION_EVENT_BEGIN:
		open_span(p, a, SPAN_TASK);
		break;
	case ANNOTATION_FRAME_BEGIN:
		if (map_get(&p->top_by_chain, chain_of(p, a)) == MAP_NONE)
			open_span(p, a, SPAN_FRAME);
		break;
	case ANNOTATION_KEYED_END:
	case ANNOTATION_FRAME_END:
		take_keyed_end(p, a);
		break;
	case ANNOTATION_MARKER:
	case ANNOTATION_COUNTER:
		add_span(p, a, a->type == ANNOTATION_MARKER ? SPAN_MARKER : SPAN_COUNTER);
		break;
	default:
		break;
	}
}

ORDER_BY(compare_annotations, struct trace_annotation, time_ns)

static void take_record(void *state, struct intake *intake, const struct trace_record *record)
{
	struct pairing *p = state;
	if (record->kind != TRACE_ANNOTATION)
		return;
	struct trace_annotation taken = record->annotation;
	taken.time_ns = intake_time(intake, taken.time_ns);
	if (taken.type == ANNOTATION_PAUSE || taken.type == ANNOTATION_RESUME) {
		timeline_add_request(&intake->timeline, taken.time_ns,
				     taken.type == ANNOTATION_PAUSE);
		return;
	}
	taken.thread = intake_thread(intake, taken.thread);
	intake_see_thread(intake, taken.thread, taken.time_ns);
	vec_push(&p->annotations, taken);
}

static void pair_annotations(void *state, struct intake *intake)
{
	struct pairing *p = state;
	p->intake = intake;
	vec_sort_stable(&p->annotations, compare_annotations);
	vec_for_each(annotation, &p->annotations)
		take_annotation(p, annotation);
	vec_deinit(&p->annotations);

	// One that never ended lasted at least until its thread was last seen.
	uint64_t unfinished = 0;
	vec_for_each(opened, &p->opened) {
		struct span *span = span_of(p, opened);
		unfinished += opened->needs_end;
		if (opened->needs_end && opened->is_open)
			span->length_ns =
				intake->lives.items[span->thread].last_ns + 1 - span->begin_ns;
	}
	note_count(intake->profile, INFO_UNMATCHED_ENDS, p->unmatched_ends);
	note_count(intake->profile, INFO_UNFINISHED_SPANS, unfinished);
	vec_deinit(&p->opened);
}

const struct analysis_finalization annotations_finalization = {
	.state_bytes = sizeof(struct pairing),
	.take = take_record,
	.add_spans = pair_annotations,
	.deinit = pairing_deinit,
	.summed_keys = (const char *const[]){INFO_DROPPED_ANNOTATIONS, INFO_UNMATCHED_ENDS,
					     INFO_UNFINISHED_SPANS, NULL},
};
