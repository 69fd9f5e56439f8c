#include "query/span_sums.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "query/origins.h"

struct lengths {
	VEC(uint64_t) ns;
};

// A million spans have few origins, which are found here without hashing. Zero is empty.
struct recent_origin {
	uint32_t thread, name, mark, group;
};

enum { RECENT_ORIGINS = 1 << 15 };

struct span_summer {
	struct view *view;
	const struct query *query;
	enum span_type type;
	struct intern_pool origins, groups;
	VEC(uint32_t) group_of_origin;
	VEC(struct lengths) lengths;
	struct recent_origin *recent;
	size_t next_interval;
	bool tells_threads_apart;
};

static void span_summer_deinit(struct span_summer *s)
{
	intern_pool_deinit(&s->origins);
	intern_pool_deinit(&s->groups);
	vec_deinit(&s->group_of_origin);
	vec_for_each(lengths, &s->lengths)
		vec_deinit(&lengths->ns);
	vec_deinit(&s->lengths);
	free(s->recent);
}

unsigned span_columns(enum span_type type)
{
	static const unsigned own[SPAN_TYPES] = {[SPAN_TASK] = 1U << COLUMN_TASK,
						 [SPAN_FRAME] = 1U << COLUMN_FRAME,
						 [SPAN_REGION] = 1U << COLUMN_REGION};
	return own[type] | 1U << COLUMN_THREAD | 1U << COLUMN_TIME;
}

struct origin span_origin(const struct profile *profile, const struct span *span,
			  size_t *next_interval)
{
	enum span_type type = profile->span_names.items[span->name].type;
	return (struct origin){
		.thread = span->thread,
		.mark = mark_at(profile, next_interval, span->begin_ns),
		.task = type == SPAN_TASK ? span->name : 0,
		.frame = type == SPAN_FRAME ? (uint32_t)(span - profile->spans.items) + 1 : 0,
		.region = type == SPAN_REGION ? span->name : 0,
	};
}

// NO_INDEX if it is filtered out.
static uint32_t group_of(struct span_summer *s, struct origin origin)
{
	uint32_t number = intern_bytes(&s->origins, &origin, sizeof(origin));
	struct point point = {.origin = origin};
	if (number == s->group_of_origin.count) {
		uint32_t group = NO_INDEX;
		if (filters_pass(&s->query->filters, span_columns(s->type), s->view, &point))
			group = grouping_number(&s->query->grouping, false, s->view, &point,
						&s->groups);
		vec_push(&s->group_of_origin, group);
	}
	return s->group_of_origin.items[number];
}

// Each frame is an origin of its own.
static uint32_t group_of_span(struct span_summer *s, const struct span *span)
{
	const struct profile *profile = s->view->profile;
	uint32_t thread = s->tells_threads_apart ? span->thread : 0, name = span->name;
	uint32_t mark = mark_at(profile, &s->next_interval, span->begin_ns);
	struct recent_origin *recent =
		&s->recent[(thread * profile->span_names.count + name) % RECENT_ORIGINS];
	if (s->type == SPAN_FRAME || !name || recent->name != name || recent->thread != thread ||
	    recent->mark != mark)
		*recent = (struct recent_origin){
			thread, name, mark,
			group_of(s, span_origin(profile, span, &s->next_interval))};
	return recent->group;
}

static void add_span(struct span_sum *sum, const struct span *span, struct frame_thresholds fps)
{
	sum->count++;
	sum->total_ns += span->length_ns;
	sum->longest_ns = MAX(sum->longest_ns, span->length_ns);
	sum->slow += (double)span->length_ns * fps.slow > NS_PER_SECOND;
	sum->fast += (double)span->length_ns * fps.fast < NS_PER_SECOND;
	sum->lacks_imbalance |= span->value == SPAN_UNKNOWN_NS;
	if (span->value == SPAN_UNKNOWN_NS)
		return;
	sum->imbalance_ns += span->value;
	sum->gain_ns += span->gain_ns;
}

// The one of this rank. Each round splits the range of values evenly, and moves those of the part
// that holds the rank to the front.
static uint64_t ranked(uint64_t *values, size_t count, size_t rank)
{
	enum { PART_BITS = 8 };
	for (;;) {
		uint64_t least = UINT64_MAX, most = 0;
		for (size_t i = 0; i < count; i++) {
			least = MIN(least, values[i]);
			most = MAX(most, values[i]);
		}
		if (least >= most)
			return most;
		int shift = MAX(64 - __builtin_clzll(most - least) - PART_BITS, 0);
		size_t counts[1 << PART_BITS] = {0}, part = 0, kept = 0;
		for (size_t i = 0; i < count; i++)
			counts[(values[i] - least) >> shift]++;
		for (; rank >= counts[part]; part++)
			rank -= counts[part];
		for (size_t i = 0; i < count; i++) {
			uint64_t value = values[i];
			if ((value - least) >> shift != part)
				continue;
			values[i] = values[kept];
			values[kept++] = value;
		}
		count = kept;
	}
}

// The shortest length that this share of the spans do not exceed.
static uint64_t percentile(struct lengths *lengths, size_t percent)
{
	return ranked(lengths->ns.items, lengths->ns.count,
		      (lengths->ns.count * percent + 99) / 100 - 1);
}

// One thread begins a frame or a region, and the others work in it too.
static bool is_in_shared_span(struct origin origin, enum span_type type)
{
	return (type == SPAN_FRAME && origin.frame) || (type == SPAN_REGION && origin.region);
}

void sum_spans(const struct query *query, struct answer *answer, enum span_type type,
	       struct frame_thresholds thresholds, struct span_sums *sums)
{
	const struct profile *profile = answer->view.profile;
	scoped(span_summer) struct span_summer s = {&answer->view, query, type};
	s.recent = xcalloc(RECENT_ORIGINS, sizeof(*s.recent));
	s.tells_threads_apart = origin_columns(query) & 1U << COLUMN_THREAD;
	vec_for_each(span, &profile->spans) {
		if (!filters_cover(&query->filters, span->begin_ns) ||
		    profile->span_names.items[span->name].type != type)
			continue;
		uint32_t group = group_of_span(&s, span);
		if (group == NO_INDEX)
			continue;
		while (group >= s.lengths.count) {
			vec_push(&sums->list,
				 (struct span_sum){span_origin(profile, span, &s.next_interval)});
			vec_push(&s.lengths, (struct lengths){0});
		}
		add_span(&sums->list.items[group], span, thresholds);
		vec_push(&s.lengths.items[group].ns, span->length_ns);
	}
	for (size_t group = 0; group < s.lengths.count; group++) {
		struct span_sum *sum = &sums->list.items[group];
		sum->median_ns = percentile(&s.lengths.items[group], 50);
		sum->p99_ns = percentile(&s.lengths.items[group], 99);
	}
	vec_for_each(node, &answer->nodes) {
		if (node->parent != NO_INDEX)
			continue;
		struct point point = {.origin = answer->contexts.items[node->context]};
		uint32_t group =
			grouping_number(&query->grouping, false, s.view, &point, &s.groups);
		if (group < s.lengths.count)
			sums->list.items[group].amounts = node->costs.total;
		else if (s.tells_threads_apart && is_in_shared_span(point.origin, type))
			vec_push(&sums->list, (struct span_sum){point.origin, node->costs.total});
	}
}
