#include "query/margins.h"

#include "base/cleanup.h"
#include "base/workers.h"
#include "query/origins.h"
#include "query/sample_index.h"
#include "query/sites.h"

#include <inttypes.h>

// Each has sums of its own, which must be cleared and added up, so more would gain little.
enum { SHARES = 2, FEWEST_SHARED_CHUNKS = 8 };

struct pass {
	const struct sample_index *index;
	struct tallying tallying;
	// NO_INDEX for each that is filtered out, and 0 for the others. NULL keeps all.
	uint32_t *drops_type, *drops_stack;
	bool is_inverted; // it sums the rows that are dropped, since those are fewer
	size_t share_count;
};

struct share {
	const struct pass *pass;
	size_t first_chunk;
	struct margins sums;
	struct error *failure;
};

static void pass_deinit(struct pass *pass)
{
	free(pass->drops_type);
	free(pass->drops_stack);
}

// Gives the types of the rows that are to be summed, and drops the others.
static void filter_batch(const struct pass *pass, struct batch *batch, const uint32_t *all_types,
			 uint32_t *types)
{
	const uint32_t *drops_type = pass->drops_type, *drops_stack = pass->drops_stack;
	const uint32_t inversion = pass->is_inverted ? NO_INDEX : 0;
	uint64_t stacks[BATCH_ROWS];
	uint32_t any_dropped = 0;
	if (drops_stack)
		batch_read(batch, COLUMN_STACK, stacks);
	for (size_t row = 0, count = batch->count; row < count; row++) {
		uint32_t dropped = (drops_type ? drops_type[all_types[row]] : 0) |
				   (drops_stack ? drops_stack[stacks[row]] : 0);
		types[row] = all_types[row] | (dropped ^ inversion);
		any_dropped |= dropped ^ inversion;
	}
	if (any_dropped)
		batch_narrow(batch, types);
}

static void sum_cut_batch(struct share *share, const struct batch *batch, const uint32_t *types)
{
	uint64_t times_ns[BATCH_ROWS], weights_ns[BATCH_ROWS], stacks[BATCH_ROWS];
	uint64_t levels[BATCH_ROWS];
	batch_read(batch, COLUMN_CONCURRENCY, levels);
	batch_read(batch, COLUMN_TIME, times_ns);
	batch_read(batch, COLUMN_STACK, stacks);
	batch_read(batch, COLUMN_WEIGHT, weights_ns);
	for (size_t row = 0; row < batch->count; row++) {
		const struct row_type *type = &share->pass->index->types.items[types[row]];
		uint64_t kind = type->origin.kind, ns = weights_ns[row];
		if (!clip_row(share->pass->tallying.filters, times_ns[row], levels[row], &ns,
			      &kind))
			continue;
		struct tally more = {ns, kind != SAMPLE_WAIT_CONTINUED};
		tally_add(&share->sums.of_stack[type->lane][stacks[row]], more);
		tally_add(&share->sums.of_type[types[row]], more);
	}
}

// The sums lie all over memory, and a short loop has many of them on their way at once.
static void sum_whole_batch(struct share *share, const struct batch *batch, const uint32_t *types)
{
	uint64_t weights_ns[BATCH_ROWS], stacks[BATCH_ROWS];
	struct tally *of_stack[BATCH_ROWS];
	batch_read(batch, COLUMN_STACK, stacks);
	batch_read(batch, COLUMN_WEIGHT, weights_ns);
	const struct brief_type *briefs = share->pass->index->briefs.items;
	const struct margins sums = share->sums;
	const size_t count = batch->count;
	uint8_t counts[BATCH_ROWS];
	for (size_t row = 0; row < count; row++) {
		struct brief_type brief = briefs[types[row]];
		of_stack[row] = &sums.of_stack[brief.lane][stacks[row]];
		__builtin_prefetch(of_stack[row]);
		counts[row] = brief.counts;
		tally_add(&sums.of_type[types[row]], (struct tally){weights_ns[row], brief.counts});
	}
	for (size_t row = 0; row < count; row++)
		tally_add(of_stack[row], (struct tally){weights_ns[row], counts[row]});
}

static void sum_share(void *context)
{
	enum {
		WANTED = 1U << COLUMN_TIME | 1U << COLUMN_WEIGHT | 1U << COLUMN_STACK |
			 1U << COLUMN_CONCURRENCY
	};
	struct share *share = context;
	const struct pass *pass = share->pass;
	const struct profile *profile = pass->tallying.profile;
	share->sums.of_type = xcalloc(pass->index->types.count, sizeof(struct tally));
	vec_for_each(type, &pass->index->types) {
		struct tally **of_stack = &share->sums.of_stack[type->lane];
		*of_stack = *of_stack ?: xcalloc(profile->stacks.count, sizeof(struct tally));
	}
	scoped(chunk_reader) struct chunk_reader reader = {0};
	for (size_t chunk = share->first_chunk; chunk < profile->samples.chunks.count;
	     chunk += pass->share_count) {
		enum overlap overlap = chunk_overlap(&pass->tallying, chunk);
		if (overlap == OVERLAP_NONE ||
		    (pass->is_inverted && !pass->drops_type && !pass->drops_stack))
			continue;
		if ((share->failure = read_chunk(&reader, profile, chunk, WANTED)))
			return;
		const uint32_t *all_types = pass->index->types_of_chunk.items[chunk];
		for (struct batch batch = {&reader.chunk}; batch_next(&batch);) {
			uint32_t types[BATCH_ROWS];
			filter_batch(pass, &batch, all_types + batch.first, types);
			(overlap == OVERLAP_PART ? sum_cut_batch : sum_whole_batch)(share, &batch,
										    types);
		}
	}
}

static void add_tallies(struct tally *sums, const struct tally *more, size_t count)
{
	for (size_t i = 0; more && i < count; i++)
		tally_add(&sums[i], more[i]);
}

static struct error *run_pass(const struct pass *pass, struct margins *margins)
{
	scoped(workers) struct workers workers = WORKERS_INIT;
	struct share shares[SHARES] = {0};
	for (size_t i = 0; i < pass->share_count; i++) {
		shares[i] = (struct share){pass, i};
		workers_add(&workers, sum_share, &shares[i]);
	}
	workers_run(&workers);
	*margins = shares->sums;
	struct error *err = shares->failure;
	for (struct share *share = shares + 1; share < shares + pass->share_count; share++) {
		add_tallies(margins->of_type, share->sums.of_type, pass->index->types.count);
		for (size_t lane = 0; lane < LANES; lane++)
			add_tallies(margins->of_stack[lane], share->sums.of_stack[lane],
				    pass->tallying.profile->stacks.count);
		margins_deinit(&share->sums);
		err = err ?: take_pointer(&share->failure);
		error_free(share->failure);
	}
	return err;
}

static struct error *judge_rows(struct pass *pass, const struct query *query, struct view *view)
{
	struct query filtering = {.filters = query->filters, .modes = query->modes};
	scoped(origins) struct origins origins;
	origins_init(&origins, &filtering, view);
	if (origins.columns)
		pass->drops_type = xcalloc(pass->index->types.count, sizeof(uint32_t));
	for (size_t i = 0; origins.columns && i < pass->index->types.count; i++) {
		if (origins_find(&origins, pass->index->types.items[i].origin) == NO_INDEX)
			pass->drops_type[i] = NO_INDEX;
	}
	if (!filters_test_code(&query->filters))
		return NULL;
	scoped(sites) struct sites sites = {0};
	TRY(sites_init(&sites, &filtering, view));
	pass->drops_stack = xcalloc(view->profile->stacks.count, sizeof(uint32_t));
	for (uint32_t stack = 0; stack < view->profile->stacks.count; stack++) {
		if (!sites.list.items[sites_leaf(&sites, sampled_stack(stack))].is_kept)
			pass->drops_stack[stack] = NO_INDEX;
	}
	return NULL;
}

static void sum_frames(const struct profile *profile, struct margins *margins)
{
	margins->frame_ns = xcalloc(profile->frames.count, sizeof(uint64_t));
	for (enum lane lane = 0; lane <= LANE_OVER; lane++) {
		const struct tally *tallies = margins->of_stack[lane];
		for (uint32_t stack = 0; tallies && stack < profile->stacks.count; stack++)
			margins->frame_ns[profile->stacks.items[sampled_stack(stack)].frame] +=
				tallies[stack].ns;
	}
}

static uint64_t count_rows(const struct tally *tallies, const uint32_t *drops, size_t count)
{
	uint64_t rows = 0;
	for (size_t i = 0; tallies && drops && i < count; i++)
		rows += drops[i] ? tallies[i].rows : 0;
	return rows;
}

static bool drops_few_rows(const struct pass *pass)
{
	const struct profile *profile = pass->tallying.profile;
	const struct margins *whole = &pass->index->whole;
	uint64_t dropped = count_rows(whole->of_type, pass->drops_type, pass->index->types.count);
	for (size_t lane = 0; lane < LANES; lane++)
		dropped +=
			count_rows(whole->of_stack[lane], pass->drops_stack, profile->stacks.count);
	return !filters_limit_time(pass->tallying.filters) &&
	       dropped < profile->samples.chunks.count * SAMPLE_CHUNK_ROWS / 2;
}

static void invert(struct tally *part, const struct tally *whole, size_t count)
{
	for (size_t i = 0; part && i < count; i++)
		part[i] = (struct tally){whole[i].ns - part[i].ns, whole[i].rows - part[i].rows};
}

static struct error *sum_margins(struct sample_index *index, const struct query *query,
				 struct view *view, struct margins *margins)
{
	const struct profile *profile = view->profile;
	scoped(pass) struct pass pass = {
		index,
		.share_count = profile->samples.chunks.count < FEWEST_SHARED_CHUNKS ? 1 : SHARES};
	tallying_init(&pass.tallying, profile, &query->filters);
	margins_deinit(margins);
	TRY(judge_rows(&pass, query, view));
	pass.is_inverted = margins != &index->whole && drops_few_rows(&pass);
	TRY(run_pass(&pass, margins));
	if (pass.is_inverted) {
		invert(margins->of_type, index->whole.of_type, index->types.count);
		for (size_t lane = 0; lane < LANES; lane++)
			invert(margins->of_stack[lane], index->whole.of_stack[lane],
			       profile->stacks.count);
	}
	sum_frames(profile, margins);
	return NULL;
}

// The modes decide which code a filter sees.
static void spell_filters(const struct query *query, struct buffer *out)
{
	const struct filters *filters = &query->filters;
	struct view_modes modes =
		filters_test_code(filters) ? query->modes : (struct view_modes){0};
	buffer_printf(out, "%" PRIu64 ":%" PRIu64 " %d %d %d %d", filters->begin_ns,
		      filters->end_ns, modes.loops, modes.stacks, modes.hide_inlined,
		      modes.spell_overloads);
	vec_for_each(filter, &filters->list)
		buffer_printf(out, " %s %d %zu %s", filter->dimension->name, filter->excludes,
			      strlen(filter->value), filter->value);
}

static struct error *update_margins(struct sample_index *index, const struct query *query,
				    struct view *view)
{
	const struct profile *profile = view->profile;
	scoped(buffer) struct buffer filters = {0};
	spell_filters(query, &filters);
	if (strcmp(buffer_text(&filters), buffer_text(&index->margins.filters)) == 0)
		return NULL;
	TRY(sample_index_fill(index, profile));
	if (!index->whole.frame_ns)
		TRY(sum_margins(index, &(struct query){0}, view, &index->whole));
	TRY(sum_margins(index, query, view, &index->margins));
	buffer_append(&index->margins.filters, filters.data, filters.size);
	return NULL;
}

static bool is_wanted(const struct query *query, enum lane lane, struct tally tally)
{
	return (tally.ns || tally.rows) && (lane <= LANE_OVER || query->with_waits);
}

// Gives the context of each type of row that has a sum, and NO_INDEX for the rest.
static uint32_t *find_contexts(const struct sample_index *index, const struct query *query,
			       struct answer *answer)
{
	scoped(origins) struct origins origins;
	origins_init(&origins, query, &answer->view);
	uint32_t *contexts = xcalloc(index->types.count, sizeof(*contexts));
	for (size_t i = 0; i < index->types.count; i++) {
		const struct row_type *type = &index->types.items[i];
		struct tally tally = index->margins.of_type[i];
		uint32_t number = is_wanted(query, type->lane, tally)
					  ? origins_find(&origins, type->origin)
					  : NO_INDEX;
		contexts[i] = number == NO_INDEX ? NO_INDEX : origins.list.items[number].context;
		if (number != NO_INDEX)
			origins.list.items[number].weight_ns += tally.ns;
	}
	origins_choose_contexts(&origins, answer);
	return contexts;
}

static bool can_use_index(const struct profile *profile, const struct query *query)
{
	return profile->samples.index && !(origin_columns(query) & 1U << COLUMN_CPU);
}

bool margins_can_sum_stacks(const struct profile *profile, const struct query *query)
{
	return can_use_index(profile, query) && !grouping_part(&query->grouping, false).count;
}

static void hand_over_stacks(const struct sample_index *index, const struct query *query,
			     struct answer *answer, const struct summing *summing)
{
	free(find_contexts(index, query, answer));
	for (enum lane lane = 0; lane < LANES; lane++) {
		const struct tally *tallies = index->margins.of_stack[lane];
		for (uint32_t stack = 0; tallies && stack < answer->view.profile->stacks.count;
		     stack++) {
			if (!is_wanted(query, lane, tallies[stack]))
				continue;
			struct stack_sum sum = {0, stack};
			add_tally_to(&sum.amounts, tallies[stack], lane, index->efforts[stack]);
			stack_time_add(&summing->time_of_stack[stack], lane, tallies[stack].ns);
			summing->take(summing->taker, &sum);
		}
	}
}

struct error *sum_stacks_by_margins(const struct query *query, struct answer *answer,
				    const struct summing *summing)
{
	struct sample_index *index = answer->view.profile->samples.index;
	pthread_mutex_lock(&index->lock);
	struct error *err = update_margins(index, query, &answer->view);
	if (!err)
		hand_over_stacks(index, query, answer, summing);
	pthread_mutex_unlock(&index->lock);
	return err;
}

// Functions that were only counted add rows of their own.
bool margins_can_answer(const struct profile *profile, const struct query *query)
{
	return can_use_index(profile, query) && !grouping_part(&query->grouping, true).count &&
	       !(query->with_called && profile->call_counts.count);
}

// Each context is a root with one node under it, for all its code.
static void add_contexts(const struct sample_index *index, const struct query *query,
			 struct answer *answer)
{
	scoped_free uint32_t *contexts = find_contexts(index, query, answer);
	vec_push(&answer->places, OUTSIDE_ANY_LOOP);
	for (uint32_t context = 0; context < answer->contexts.count; context++) {
		uint32_t root = (uint32_t)answer->nodes.count;
		vec_push(&answer->nodes,
			 (struct node){NO_INDEX, NO_INDEX, NO_INDEX, context, NO_INDEX, 1});
		vec_push(&answer->nodes, (struct node){root, NO_INDEX, NO_INDEX, context, 0, 1});
	}
	for (size_t i = 0; i < index->types.count; i++) {
		const struct row_type *type = &index->types.items[i];
		if (contexts[i] != NO_INDEX)
			add_tally_to(&answer->nodes.items[2 * (size_t)contexts[i] + 1].costs.self,
				     index->margins.of_type[i], type->lane, type->effort);
	}
	memcpy(answer->frame_ns.items, index->margins.frame_ns,
	       answer->frame_ns.count * sizeof(uint64_t));
}

struct error *answer_by_margins(const struct query *query, struct answer *answer)
{
	struct sample_index *index = answer->view.profile->samples.index;
	pthread_mutex_lock(&index->lock);
	struct error *err = update_margins(index, query, &answer->view);
	if (!err)
		add_contexts(index, query, answer);
	pthread_mutex_unlock(&index->lock);
	return err;
}
