#include "store/trace/standing.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "base/sort.h"

enum {
	// A program may begin tasks that it never ends. Past this many, the oldest are given up.
	MOST_IN_FORCE = 1 << 16,
	// An event needs no end, so it is not taken to be open more often than this at once.
	MOST_OPEN_EVENTS = 16,
	MOST_PASSED_OVER = 1024,
};

void standing_deinit(struct standing *s)
{
	vec_deinit(&s->annotations);
	free(s->mark);
}

static void note_change(struct standing *s, bool pauses, uint64_t time_ns)
{
	if (pauses)
		s->paused_ns = MAX(s->paused_ns, time_ns);
	if (time_ns < s->changed_ns)
		return;
	s->is_paused = pauses;
	s->changed_ns = time_ns;
}

void standing_add(struct standing *s, const struct trace_record *record)
{
	const struct trace_state *state = &record->state;
	const struct trace_annotation *a = &record->annotation;
	if (record->kind == TRACE_ANNOTATION) {
		if (a->type == ANNOTATION_PAUSE || a->type == ANNOTATION_RESUME)
			note_change(s, a->type == ANNOTATION_PAUSE, a->time_ns);
		else if (a->type != ANNOTATION_MARKER)
			vec_push(&s->annotations, *a);
	} else if (state->change == TRACE_PAUSED || state->change == TRACE_RESUMED) {
		note_change(s, state->change == TRACE_PAUSED, state->time_ns);
	} else if (state->change == TRACE_MARKED && state->time_ns >= s->marked_ns) {
		free(s->mark);
		s->mark = xstrdup(state->text ?: "");
		s->marked_ns = state->time_ns;
	}
}

size_t standing_states(const struct standing *s, struct trace_state states[2])
{
	size_t count = 0;
	if (s->is_paused)
		states[count++] = (struct trace_state){s->paused_ns, TRACE_PAUSED, ""};
	if (s->mark && s->marked_ns >= s->paused_ns)
		states[count++] = (struct trace_state){s->marked_ns, TRACE_MARKED, s->mark};
	return count;
}

uint64_t annotation_chain(const struct trace_annotation *a, uint32_t process)
{
	if (a->type <= ANNOTATION_TASK_END)
		return a->thread;
	enum annotation_type first = a->type <= ANNOTATION_EVENT_BEGIN ? ANNOTATION_KEYED_BEGIN
				     : a->type <= ANNOTATION_FRAME_END ? ANNOTATION_FRAME_BEGIN
								       : a->type;
	uint64_t key = a->type == ANNOTATION_COUNTER ? a->name : a->key;
	return hash_u64(hash_u64(key + 1) + map_pair(process, a->domain)) + first;
}

// Each annotation that is in force links to the one before it in its chain.
struct chains {
	const struct trace_annotation *all;
	struct map top;
	uint32_t *below;
	bool *stands;
};

static void chains_deinit(struct chains *c)
{
	map_deinit(&c->top);
	free(c->below);
	free(c->stands);
}

static void unlink_at(struct chains *c, uint32_t *link)
{
	c->stands[*link] = false;
	*link = c->below[*link];
}

// An end closes the latest begin of its own thread, or else the latest of any.
static void take_end(struct chains *c, uint32_t *top, uint32_t thread)
{
	uint32_t *link = top;
	for (size_t passed = 0;
	     *link != MAP_NONE && c->all[*link].thread != thread && passed < MOST_PASSED_OVER;
	     passed++)
		link = &c->below[*link];
	if (*top != MAP_NONE)
		unlink_at(c, *link != MAP_NONE && c->all[*link].thread == thread ? link : top);
}

static void make_room_for_event(struct chains *c, uint32_t *link, uint32_t thread)
{
	for (size_t passed = 0, own = 0; *link != MAP_NONE && passed < MOST_PASSED_OVER; passed++) {
		const struct trace_annotation *open = &c->all[*link];
		own += open->thread == thread && open->type == ANNOTATION_EVENT_BEGIN;
		if (own == MOST_OPEN_EVENTS) {
			unlink_at(c, link);
			return;
		}
		link = &c->below[*link];
	}
}

// Takes out what it ends or replaces. Returns whether it is in force itself.
static bool take(struct chains *c, uint32_t *top, const struct trace_annotation *a)
{
	switch (a->type) {
	case ANNOTATION_TASK_BEGIN:
	case ANNOTATION_TASK_END:
		while (*top != MAP_NONE && c->all[*top].key >= a->key)
			unlink_at(c, top);
		return a->type == ANNOTATION_TASK_BEGIN;
	case ANNOTATION_KEYED_BEGIN:
		return true;
	case ANNOTATION_EVENT_BEGIN:
		make_room_for_event(c, top, a->thread);
		return true;
	case ANNOTATION_FRAME_BEGIN:
		return *top == MAP_NONE;
	case ANNOTATION_KEYED_END:
	case ANNOTATION_FRAME_END:
		take_end(c, top, a->thread);
		return false;
	default:
		if (*top != MAP_NONE)
			unlink_at(c, top);
		return true;
	}
}

ORDER_BY(compare_annotations, struct trace_annotation, time_ns)

void standing_reduce(struct standing *s, uint64_t until_ns,
		     uint32_t (*process_of)(const void *context, uint32_t thread),
		     const void *context)
{
	vec_sort_stable(&s->annotations, compare_annotations);
	size_t past = vec_count_at_most(&s->annotations, time_ns, until_ns);
	scoped(chains) struct chains c = {s->annotations.items,
					  .below = xcalloc(past + 1, sizeof(uint32_t)),
					  .stands = xcalloc(past + 1, sizeof(bool))};
	for (uint32_t i = 0; i < past; i++) {
		uint64_t chain = annotation_chain(&c.all[i], process_of(context, c.all[i].thread));
		uint32_t top = map_get(&c.top, chain);
		if ((c.stands[i] = take(&c, &top, &c.all[i]))) {
			c.below[i] = top;
			top = i;
		}
		if (top == MAP_NONE)
			map_remove(&c.top, chain);
		else
			map_put(&c.top, chain, top);
	}
	size_t left = 0, kept = 0;
	for (size_t i = 0; i < past; i++)
		left += c.stands[i];
	for (size_t i = 0; i < s->annotations.count; i++) {
		if (i >= past || (c.stands[i] && left-- <= MOST_IN_FORCE))
			s->annotations.items[kept++] = s->annotations.items[i];
	}
	s->annotations.count = kept;
}
