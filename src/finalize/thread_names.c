#include "finalize/thread_names.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/sort.h"
#include "store/result/sample_reader.h"

// A thread is born with its parent's name. If it does less than this, beside one sample, before it
// takes its own, it has only that.
#define START_CPU_NS (10 * NS_PER_MS)
#define START_WAIT_NS (100 * NS_PER_MS)
// A sample of an event has no length, and stands for about this.
#define EVENT_SAMPLE_NS NS_PER_MS

// Of one thread. A pool may have a new one for each job.
enum { MOST_NAMES = 256 };

// One name of one thread.
struct thread_alias {
	const char *name;
	uint32_t thread, row;
	uint64_t cpu_ns, wait_ns, first_sample_ns;
	bool is_used;
};

// Its changes are `count` from `first`, of which the first has the name that it was born with.
struct name_history {
	size_t first, count;
	uint32_t sampled_alias; // of its latest sample
};

struct name_change {
	uint64_t since_ns;
	uint32_t alias;
};

struct thread_namer {
	struct profile *profile;
	VEC(struct name_history) histories; // by thread
	VEC(struct name_change) changes;
	VEC(struct thread_alias) aliases;
};

static void thread_namer_deinit(struct thread_namer *n)
{
	vec_deinit(&n->histories);
	vec_deinit(&n->changes);
	vec_deinit(&n->aliases);
}

static int compare_renamings(const void *left, const void *right)
{
	const struct renaming *a = left, *b = right;
	return COMPARE(a->thread, b->thread) ?: COMPARE(a->since_ns, b->since_ns);
}

static void add_history(struct thread_namer *n, uint32_t thread, const renaming_list *all,
			size_t *next)
{
	uint32_t birth = (uint32_t)vec_push(
		&n->aliases,
		(struct thread_alias){n->profile->threads.items[thread].name, thread, thread});
	size_t first = vec_push(&n->changes, (struct name_change){0, birth});
	scoped(map) struct map alias_by_name = {0};
	for (; *next < all->count && all->items[*next].thread == thread; ++*next) {
		const struct renaming *renaming = &all->items[*next];
		uint32_t alias = vec_intern(&n->aliases, &alias_by_name, (uintptr_t)renaming->name,
					    (struct thread_alias){renaming->name, thread, thread});
		vec_push(&n->changes, (struct name_change){renaming->since_ns, alias});
	}
	vec_push(&n->histories, (struct name_history){first, n->changes.count - first, birth});
}

static struct thread_alias *alias_at(const struct thread_namer *n, uint32_t thread,
				     uint64_t time_ns)
{
	const struct name_history *history = &n->histories.items[thread];
	const VEC(struct name_change) own = {&n->changes.items[history->first], history->count};
	return &n->aliases.items[own.items[vec_count_at_most(&own, since_ns, time_ns) - 1].alias];
}

// Samples must come in their order.
static struct thread_alias *alias_of(struct thread_namer *n, const struct sample *sample)
{
	struct name_history *history = &n->histories.items[sample->thread];
	if (sample->kind == SAMPLE_REMAINDER)
		return &n->aliases.items[history->sampled_alias];
	// A waiting thread may be named by another, usually just after it was made.
	bool is_off_cpu = n->profile->streams.items[sample->stream].timing == TIMING_BEGINS;
	struct thread_alias *alias = alias_at(
		n, sample->thread, sample->time_ns + (is_off_cpu ? sample->weight / 2 : 0));
	if (sample_is_counted(sample->kind) && sample->stream == STREAM_OF_CPU_TIME)
		history->sampled_alias = (uint32_t)(alias - n->aliases.items);
	return alias;
}

static struct error *weigh_samples(struct thread_namer *n)
{
	scoped(sample_reader) struct sample_reader reader = {n->profile};
	sample_reader_add(&reader, mixed_samples(n->profile), 0);
	for (struct sample sample; sample_reader_next(&reader, &sample);) {
		const struct stream *stream = &n->profile->streams.items[sample.stream];
		struct thread_alias *alias = alias_of(n, &sample);
		uint64_t ns = stream->timing == TIMING_INSTANT ? EVENT_SAMPLE_NS : sample.weight;
		alias->is_used = true;
		if (!stream_lasts(stream)) {
			alias->cpu_ns += ns;
			if (sample_is_counted(sample.kind) && !alias->first_sample_ns)
				alias->first_sample_ns = ns;
		} else if (stream->flags & STREAM_IS_MAJOR) {
			alias->wait_ns += ns;
		}
	}
	return take_pointer(&reader.failure);
}

static struct error *move_samples(struct thread_namer *n)
{
	vec_for_each(history, &n->histories)
		history->sampled_alias = n->changes.items[history->first].alias;
	scoped(sample_reader) struct sample_reader reader = {n->profile};
	sample_reader_take(&reader, mixed_samples(n->profile));
	for (struct sample sample; sample_reader_next(&reader, &sample);) {
		sample.thread = alias_of(n, &sample)->row;
		samples_append(mixed_samples(n->profile), sample);
	}
	samples_finish(mixed_samples(n->profile));
	return take_pointer(&reader.failure);
}

static void settle_birth_name(struct thread_namer *n, const struct name_history *history)
{
	const struct name_change *change = &n->changes.items[history->first];
	const struct name_change *last = change + history->count - 1;
	struct thread_alias *birth = &n->aliases.items[change->alias];
	if (birth->cpu_ns - birth->first_sample_ns >= START_CPU_NS ||
	    birth->wait_ns >= START_WAIT_NS)
		return;
	while (change < last && !n->aliases.items[(++change)->alias].is_used)
		continue;
	birth->name = n->aliases.items[change->alias].name;
	n->profile->threads.items[birth->thread].name = birth->name;
}

// By thread, and the heaviest first.
static int compare_aliases(const void *left, const void *right)
{
	const struct thread_alias *a = *(struct thread_alias *const *)left,
				  *b = *(struct thread_alias *const *)right;
	return COMPARE(a->thread, b->thread)
		       ?: COMPARE(b->cpu_ns + b->wait_ns, a->cpu_ns + a->wait_ns);
}

static void add_rows(struct thread_namer *n)
{
	struct profile *profile = n->profile;
	scoped_vec VEC(struct thread_alias *) used = {0};
	vec_for_each(alias, &n->aliases) {
		if (alias->is_used && alias->name != profile->threads.items[alias->thread].name)
			vec_push(&used, alias);
	}
	vec_sort_stable(&used, compare_aliases);
	for (size_t i = 0, names = 0; i < used.count; i++) {
		struct thread_alias *alias = used.items[i];
		names = i && used.items[i - 1]->thread == alias->thread ? names + 1 : 1;
		struct thread row = profile->threads.items[alias->thread];
		row.name =
			names < MOST_NAMES ? alias->name : profile_text(profile, "[Other names]");
		row.continues = true;
		if (names <= MOST_NAMES)
			vec_push(&profile->threads, row);
		alias->row = (uint32_t)profile->threads.count - 1;
	}
}

struct error *split_threads_by_name(struct profile *profile, renaming_list *renamings)
{
	bool has_changes = false;
	vec_for_each(renaming, renamings)
		has_changes |= renaming->name != profile->threads.items[renaming->thread].name;
	if (!has_changes || !profile->threads.count)
		return NULL;
	scoped(thread_namer) struct thread_namer n = {profile};
	vec_sort_stable(renamings, compare_renamings);
	size_t next = 0;
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		add_history(&n, thread, renamings, &next);
	TRY(weigh_samples(&n));
	vec_for_each(span, &profile->spans)
		alias_at(&n, span->thread, span->begin_ns)->is_used = true;
	vec_for_each(history, &n.histories)
		settle_birth_name(&n, history);
	add_rows(&n);
	if (profile->threads.count == n.histories.count)
		return NULL;

	vec_for_each(span, &profile->spans)
		span->thread = alias_at(&n, span->thread, span->begin_ns)->row;
	return move_samples(&n);
}
