#include "query/sums.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "query/origins.h"

enum { EFFORTS = EFFORT_OVERHEAD + 1, MOST_DENSE_TALLIES = 4 << 20 };

struct sparse_tally {
	uint32_t context, bin, lane;
	struct tally tally;
};

struct dense_tallies {
	struct tally *of_lane[LANES]; // each NULL until it is needed
};

struct summer {
	const struct query *query;
	const struct profile *profile;
	const struct summing *summing;
	struct origins origins;
	uint8_t *efforts;
	struct tallying tallying;
	bool drops_stacks;

	// Stacks of one bin share their tallies. Each is its own, and these are empty, unless that
	// would mean a tally for each context and stack where only places are asked for.
	uint32_t *bin_of_stack;
	VEC(uint32_t) stack_of_bin;
	size_t bin_count;

	// An array indexed by bin is several times faster than a map, but thousands of threads
	// cannot each have a long one. The first contexts do, up to about one sum for each sample.
	VEC(struct dense_tallies) dense;
	size_t most_dense;
	VEC(struct sparse_tally) sparse;
	struct map sparse_by_context_and_bin[LANES];
};

static void summer_deinit(struct summer *summer)
{
	origins_deinit(&summer->origins);
	free(summer->efforts);
	free(summer->bin_of_stack);
	vec_deinit(&summer->stack_of_bin);
	for (size_t lane = 0; lane < LANES; lane++) {
		vec_for_each(tallies, &summer->dense)
			free(tallies->of_lane[lane]);
		map_deinit(&summer->sparse_by_context_and_bin[lane]);
	}
	vec_deinit(&summer->dense);
	vec_deinit(&summer->sparse);
}

static void bin_stacks(struct summer *summer)
{
	size_t stacks = summer->profile->stacks.count;
	scoped_free uint32_t *bin_after =
		xcalloc(summer->summing->place_count * EFFORTS, sizeof(uint32_t));
	summer->bin_of_stack = xcalloc(stacks, sizeof(uint32_t));
	for (uint32_t stack = 0; stack < stacks; stack++) {
		size_t place = summer->summing->place_of_stack[stack];
		if (place == NO_INDEX)
			continue;
		uint32_t *after = &bin_after[place * EFFORTS + summer->efforts[stack]];
		if (!*after)
			*after = (uint32_t)vec_push(&summer->stack_of_bin, stack) + 1;
		summer->bin_of_stack[stack] = *after - 1;
	}
	summer->bin_count = summer->stack_of_bin.count;
}

static __attribute__((noinline)) struct tally *other_tally(struct summer *summer, uint32_t context,
							   uint32_t bin, enum lane lane)
{
	if (context < summer->most_dense) {
		vec_resize(&summer->dense, MAX(summer->dense.count, (size_t)context + 1));
		struct tally *tallies = xcalloc(summer->bin_count, sizeof(*tallies));
		summer->dense.items[context].of_lane[lane] = tallies;
		return &tallies[bin];
	}
	uint32_t index = map_intern(&summer->sparse_by_context_and_bin[lane],
				    map_pair(context, bin), (uint32_t)summer->sparse.count);
	if (index == summer->sparse.count)
		vec_push(&summer->sparse, (struct sparse_tally){context, bin, lane});
	return &summer->sparse.items[index].tally;
}

// NULL if the context has no array for this lane, or none yet.
static struct tally *dense_tally(const struct summer *summer, uint32_t context, uint32_t bin,
				 enum lane lane)
{
	struct tally *tallies =
		context < summer->dense.count ? summer->dense.items[context].of_lane[lane] : NULL;
	return tallies ? &tallies[bin] : NULL;
}

static void drop_stacks(const struct summer *summer, struct batch *batch)
{
	uint64_t stacks[BATCH_ROWS];
	uint32_t places[BATCH_ROWS];
	batch_read(batch, COLUMN_STACK, stacks);
	for (size_t row = 0; row < batch->count; row++)
		places[row] = summer->summing->place_of_stack[stacks[row]];
	batch_narrow(batch, places);
}

// Filters come first, so that the other columns are read only where a row is kept.
static void sum_batch(struct summer *summer, struct batch *batch, bool is_cut)
{
	uint64_t times_ns[BATCH_ROWS], weights_ns[BATCH_ROWS], stacks[BATCH_ROWS];
	uint64_t kinds[BATCH_ROWS], levels[BATCH_ROWS];
	uint32_t origins[BATCH_ROWS];
	if (summer->drops_stacks)
		drop_stacks(summer, batch);
	origins_number(&summer->origins, batch, origins);
	if (is_cut)
		batch_read(batch, COLUMN_TIME, times_ns);
	batch_read(batch, COLUMN_WEIGHT, weights_ns);
	batch_read(batch, COLUMN_STACK, stacks);
	batch_read(batch, COLUMN_KIND, kinds);
	batch_read(batch, COLUMN_CONCURRENCY, levels);

	const bool with_waits = summer->query->with_waits;
	const uint32_t *bins = summer->bin_of_stack;
	struct stack_time *time_of_stack = summer->summing->time_of_stack;
	struct known_origin *known_origins = summer->origins.list.items;
	// Tallies lie far apart, so all are fetched before any is added to.
	struct addition {
		struct tally *to, more;
	} additions[BATCH_ROWS], *end = additions;
	for (size_t row = 0; bins && row < batch->count; row++) {
		__builtin_prefetch(&bins[stacks[row]]);
		__builtin_prefetch(&time_of_stack[stacks[row]]);
	}
	for (size_t row = 0, count = batch->count; row < count; row++) {
		if (is_cut && !clip_row(&summer->query->filters, times_ns[row], levels[row],
					&weights_ns[row], &kinds[row]))
			continue;
		enum lane lane = lane_of(&summer->tallying, kinds[row], levels[row]);
		if (lane > LANE_OVER && !with_waits)
			continue;
		uint64_t weight_ns = weights_ns[row], stack = stacks[row];
		struct known_origin *known = &known_origins[origins[row]];
		known->weight_ns += weight_ns;
		if (bins)
			stack_time_add(&time_of_stack[stack], lane, weight_ns);
		uint32_t bin = bins ? bins[stack] : (uint32_t)stack;
		struct tally more = {weight_ns, kinds[row] != SAMPLE_WAIT_CONTINUED};
		struct tally *tally = dense_tally(summer, known->context, bin, lane);
		if (tally) {
			__builtin_prefetch(tally);
			*end++ = (struct addition){tally, more};
		} else {
			tally_add(other_tally(summer, known->context, bin, lane), more);
		}
	}
	for (const struct addition *next = additions; next < end; next++)
		tally_add(next->to, next->more);
}

static struct error *sum_chunk(struct summer *summer, size_t index, struct chunk_reader *reader)
{
	enum overlap overlap = chunk_overlap(&summer->tallying, index);
	if (overlap == OVERLAP_NONE)
		return NULL;
	unsigned wanted = 1U << COLUMN_WEIGHT | 1U << COLUMN_STACK | 1U << COLUMN_CONCURRENCY |
			  1U << COLUMN_KIND | (unsigned)(overlap == OVERLAP_PART) << COLUMN_TIME;
	TRY(read_chunk(reader, summer->profile, index, summer->origins.columns | wanted));
	for (struct batch batch = {&reader->chunk}; batch_next(&batch);)
		sum_batch(summer, &batch, overlap == OVERLAP_PART);
	return NULL;
}

static int compare_tallies(const void *left, const void *right)
{
	const struct sparse_tally *a = left, *b = right;
	return COMPARE(map_pair(a->context, a->bin), map_pair(b->context, b->bin));
}

static bool hand_over_tally(const struct summer *summer, struct sparse_tally from)
{
	uint32_t stack = summer->bin_of_stack ? summer->stack_of_bin.items[from.bin] : from.bin;
	struct stack_sum sum = {from.context, stack};
	add_tally_to(&sum.amounts, from.tally, from.lane, summer->efforts[stack]);
	if (!summer->bin_of_stack)
		stack_time_add(&summer->summing->time_of_stack[stack], from.lane, from.tally.ns);
	return summer->summing->take(summer->summing->taker, &sum);
}

// False if there was no room for all.
static bool hand_over(struct summer *summer)
{
	for (uint32_t context = 0; context < summer->dense.count; context++) {
		for (enum lane lane = 0; lane < LANES; lane++) {
			const struct tally *tallies = summer->dense.items[context].of_lane[lane];
			for (uint32_t bin = 0; tallies && bin < summer->bin_count; bin++) {
				struct sparse_tally next = {context, bin, lane, tallies[bin]};
				if ((next.tally.rows || next.tally.ns) &&
				    !hand_over_tally(summer, next))
					return false;
			}
		}
	}
	vec_sort(&summer->sparse, compare_tallies);
	vec_for_each(next, &summer->sparse) {
		if (!hand_over_tally(summer, *next))
			return false;
	}
	return true;
}

static void summer_prepare(struct summer *summer, struct answer *answer)
{
	const struct profile *profile = summer->profile;
	origins_init(&summer->origins, summer->query, &answer->view);
	summer->efforts = efforts_of_stacks(profile);
	tallying_init(&summer->tallying, profile, &summer->query->filters);
	summer->drops_stacks = filters_test_code(&summer->query->filters);
	summer->bin_count = profile->stacks.count;
	if (summer->summing->leaves_only && summer->origins.grouping.count)
		bin_stacks(summer);
	size_t samples = 0;
	vec_for_each(chunk, &profile->samples.chunks)
		samples += chunk->rows;
	summer->most_dense =
		1 + MIN(samples, (size_t)MOST_DENSE_TALLIES) / MAX(summer->bin_count, 1);
}

static struct error *error_too_many_rows(void)
{
	return error_with_hint(error_usage("this grouping has too many rows for the viewer"),
			       "filter on a shorter time or fewer threads first, or group by less");
}

struct error *sum_samples(const struct query *query, struct answer *answer,
			  const struct summing *summing)
{
	scoped(summer) struct summer summer = {query, answer->view.profile, summing};
	scoped(chunk_reader) struct chunk_reader reader = {0};
	summer_prepare(&summer, answer);
	for (size_t chunk = 0; chunk < summer.profile->samples.chunks.count; chunk++) {
		TRY(sum_chunk(&summer, chunk, &reader));
		if (summer.sparse.count / 2 > query_most_nodes(query))
			return error_too_many_rows();
	}
	origins_choose_contexts(&summer.origins, answer);
	return hand_over(&summer) ? NULL : error_too_many_rows();
}
