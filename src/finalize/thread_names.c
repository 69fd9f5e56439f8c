#include "finalize/thread_names.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"

// A thread is born with its parent's name. If it does less than this, beside one sample, before it
// takes its own, it has only that.
#define START_CPU_NS (10 * NS_PER_MS)
#define START_WAIT_NS (100 * NS_PER_MS)
// A sample of an event has no length, and stands for about this.
#define EVENT_SAMPLE_NS NS_PER_MS

// Of one thread. A pool may have a new one for each job.
enum { MOST_NAMES = 256 };

// One name of one thread.
struct label {
	const char *name;
	uint32_t thread, row;
	uint64_t cpu_ns, wait_ns, first_sample_ns;
	bool is_used;
};

// Its stretches are `count` from `first`, of which the first has the name that it was born with.
struct history {
	size_t first, count;
	uint32_t sampled_label; // of its latest sample
};

struct stretch {
	uint64_t since_ns;
	uint32_t label;
};

struct naming {
	struct profile *profile;
	VEC(struct history) histories; // by thread
	VEC(struct stretch) stretches;
	VEC(struct label) labels;
};

static void naming_deinit(struct naming *n)
{
	vec_deinit(&n->histories);
	vec_deinit(&n->stretches);
	vec_deinit(&n->labels);
}

static int compare_renamings(const void *left, const void *right)
{
	const struct renaming *a = left, *b = right;
	return COMPARE(a->thread, b->thread) ?: COMPARE(a->since_ns, b->since_ns);
}

static void add_history(struct naming *n, uint32_t thread, const struct renamings *all,
			size_t *next)
{
	uint32_t birth = (uint32_t)vec_push(
		&n->labels, (struct label){n->profile->threads.items[thread].name, thread, thread});
	size_t first = vec_push(&n->stretches, (struct stretch){0, birth});
	scoped(map) struct map label_by_name = {0};
	for (; *next < all->count && all->items[*next].thread == thread; ++*next) {
		const struct renaming *renaming = &all->items[*next];
		uint32_t label = map_intern(&label_by_name, (uintptr_t)renaming->name,
					    (uint32_t)n->labels.count);
		if (label == n->labels.count)
			vec_push(&n->labels, (struct label){renaming->name, thread, thread});
		vec_push(&n->stretches, (struct stretch){renaming->since_ns, label});
	}
	vec_push(&n->histories, (struct history){first, n->stretches.count - first, birth});
}

static struct label *label_at(const struct naming *n, uint32_t thread, uint64_t time_ns)
{
	const struct history *history = &n->histories.items[thread];
	const VEC(struct stretch) own = {&n->stretches.items[history->first], history->count};
	return &n->labels.items[own.items[vec_count_at_most(&own, since_ns, time_ns) - 1].label];
}

// Samples must come in their order.
static struct label *label_of(struct naming *n, const struct sample *sample)
{
	struct history *history = &n->histories.items[sample->thread];
	if (sample->kind == SAMPLE_REMAINDER)
		return &n->labels.items[history->sampled_label];
	// A waiting thread may be named by another, usually just after it was made.
	bool is_off_cpu = !sample_is_cpu_time(sample->kind) && sample->kind != SAMPLE_BLAME;
	struct label *label = label_at(n, sample->thread,
				       sample->time_ns + (is_off_cpu ? sample->weight_ns / 2 : 0));
	if (sample_is_counted(sample->kind) && !sample->event)
		history->sampled_label = (uint32_t)(label - n->labels.items);
	return label;
}

static struct error *visit_samples(struct naming *n, const struct profile *profile,
				   void (*visit)(struct naming *, struct sample, struct label *))
{
	vec_for_each(history, &n->histories)
		history->sampled_label = n->stretches.items[history->first].label;
	scoped_free struct sample_rows *rows = xmalloc(sizeof(*rows));
	for (size_t chunk = 0; chunk < profile->samples.chunks.count; chunk++) {
		TRY(profile_decode_samples(profile, chunk, ~0U, rows));
		for (size_t row = 0; row < rows->count; row++) {
			struct sample sample = sample_at(rows, row);
			visit(n, sample, label_of(n, &sample));
		}
	}
	return NULL;
}

static void weigh(struct naming *n, struct sample sample, struct label *label)
{
	(void)n;
	uint64_t ns = sample.event ? EVENT_SAMPLE_NS : sample.weight_ns;
	label->is_used = true;
	if (sample_is_counted(sample.kind) && !label->first_sample_ns)
		label->first_sample_ns = ns;
	if (sample_is_cpu_time(sample.kind))
		label->cpu_ns += ns;
	else if (sample.kind == SAMPLE_WAIT || sample.kind == SAMPLE_WAIT_CONTINUED)
		label->wait_ns += ns;
}

static void move(struct naming *n, struct sample sample, struct label *label)
{
	sample.thread = label->row;
	samples_append(&n->profile->samples, sample);
}

static void settle_birth_name(struct naming *n, const struct history *history)
{
	const struct stretch *stretch = &n->stretches.items[history->first];
	const struct stretch *last = stretch + history->count - 1;
	struct label *birth = &n->labels.items[stretch->label];
	if (birth->cpu_ns - birth->first_sample_ns >= START_CPU_NS ||
	    birth->wait_ns >= START_WAIT_NS)
		return;
	while (stretch < last && !n->labels.items[(++stretch)->label].is_used)
		continue;
	birth->name = n->labels.items[stretch->label].name;
	n->profile->threads.items[birth->thread].name = birth->name;
}

// By thread, and the heaviest first.
static int compare_labels(const void *left, const void *right)
{
	const struct label *a = *(struct label *const *)left, *b = *(struct label *const *)right;
	return COMPARE(a->thread, b->thread)
		       ?: COMPARE(b->cpu_ns + b->wait_ns, a->cpu_ns + a->wait_ns);
}

static void add_rows(struct naming *n)
{
	struct profile *profile = n->profile;
	scoped_vec VEC(struct label *) used = {0};
	vec_for_each(label, &n->labels) {
		if (label->is_used && label->name != profile->threads.items[label->thread].name)
			vec_push(&used, label);
	}
	vec_sort_stable(&used, compare_labels);
	for (size_t i = 0, names = 0; i < used.count; i++) {
		struct label *label = used.items[i];
		names = i && used.items[i - 1]->thread == label->thread ? names + 1 : 1;
		struct thread row = profile->threads.items[label->thread];
		row.name = names < MOST_NAMES ? label->name
					      : intern_string(&profile->strings, "[Other names]");
		row.continues = true;
		if (names <= MOST_NAMES)
			vec_push(&profile->threads, row);
		label->row = (uint32_t)profile->threads.count - 1;
	}
}

struct error *split_threads_by_name(struct profile *profile, struct renamings *renamings)
{
	bool has_changes = false;
	vec_for_each(renaming, renamings)
		has_changes |= renaming->name != profile->threads.items[renaming->thread].name;
	if (!has_changes || !profile->threads.count)
		return NULL;
	scoped(naming) struct naming n = {profile};
	vec_sort_stable(renamings, compare_renamings);
	size_t next = 0;
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		add_history(&n, thread, renamings, &next);
	TRY(visit_samples(&n, profile, weigh));
	vec_for_each(span, &profile->spans)
		label_at(&n, span->thread, span->begin_ns)->is_used = true;
	vec_for_each(history, &n.histories)
		settle_birth_name(&n, history);
	add_rows(&n);
	if (profile->threads.count == n.histories.count)
		return NULL;

	vec_for_each(span, &profile->spans)
		span->thread = label_at(&n, span->thread, span->begin_ns)->row;
	scoped(sample_table) struct sample_table unsplit = profile->samples;
	const struct profile as_read = *profile;
	profile->samples = (struct sample_table){0};
	TRY(visit_samples(&n, &as_read, move));
	samples_finish(&profile->samples);
	return NULL;
}
