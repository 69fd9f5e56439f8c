// Workers each sum a run of chunks on their own. Their sums are then merged in the order of the
// runs, so contexts are numbered as one worker would have numbered them.
#include "query/sums.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/workers.h"
#include "query/origins.h"
#include "query/tallies.h"

#include <assert.h>

enum { MOST_DENSE_TALLIES = 4 << 20 };
// Each worker has sums of its own, which must be cleared and merged, so more would gain little.
enum { MOST_WORKERS = 2, FEWEST_CHUNKS_OF_WORKER = 4 };

// A chunk that may have samples within the time filter.
struct chunk_to_sum {
	uint32_t summed, index; // in the catalog, and in that stream
	bool is_cut;		// it may have some outside, too
};

// What all workers read.
struct sum_plan {
	const struct query *query;
	const struct catalog *catalog;
	const struct summing *summing;
	VEC(struct chunk_to_sum) chunks;
	bool drops_stacks;
	// Each stack is its own bin, and these are empty, unless that would mean a tally for each
	// context and stack where only places are asked for.
	uint32_t *bin_of_stack;
	VEC(uint32_t) stack_of_bin;
};

struct sum_worker {
	const struct sum_plan *plan;
	const struct chunk_to_sum *first, *end;
	struct view view; // its own, since a view makes names as they are asked for
	struct origins origins;
	struct tallies tallies;
	struct stack_weights *weights_of_stack; // NULL if they are not wanted, or are the tallies
	struct error *failure;
};

static void sum_plan_deinit(struct sum_plan *plan)
{
	vec_deinit(&plan->chunks);
	free(plan->bin_of_stack);
	vec_deinit(&plan->stack_of_bin);
}

static void sum_worker_deinit(struct sum_worker *worker)
{
	view_deinit(&worker->view);
	origins_deinit(&worker->origins);
	tallies_deinit(&worker->tallies);
	free(worker->weights_of_stack);
}

static struct error *error_too_many_rows(void)
{
	return error_with_hint(error_usage("this grouping has too many rows for the viewer"),
			       "filter on a shorter time or fewer threads first, or group by less");
}

static void drop_stacks(const struct summing *summing, struct batch *batch)
{
	uint64_t stacks[BATCH_ROWS];
	uint32_t places[BATCH_ROWS];
	batch_read(batch, COLUMN_STACK, stacks);
	for (size_t row = 0; row < batch->count; row++)
		places[row] = summing->place_of_stack[stacks[row]];
	batch_narrow(batch, places);
}

// The samples of a batch that the filters on code and origins keep.
struct kept_samples {
	uint64_t weights[BATCH_ROWS], stacks[BATCH_ROWS], kinds[BATCH_ROWS], levels[BATCH_ROWS];
	uint32_t origins[BATCH_ROWS];
};

// One that lies outside the time filter is left with no weight, and does not count.
static void clip_batch(const struct filters *filters, const struct stream *stream,
		       const struct batch *batch, struct kept_samples *kept)
{
	uint64_t times_ns[BATCH_ROWS];
	batch_read(batch, COLUMN_TIME, times_ns);
	for (size_t row = 0; row < batch->count; row++) {
		struct sample sample = {times_ns[row], kept->weights[row], .kind = kept->kinds[row],
					.concurrency = kept->levels[row]};
		bool is_within = filters_clip(filters, stream, &sample);
		kept->weights[row] = is_within ? sample.weight : 0;
		kept->kinds[row] = is_within ? sample.kind : SAMPLE_CONTINUED;
	}
}

static void add_weights(struct stack_weights *sum, const struct summed_stream *summed,
			uint64_t weight)
{
	bool is_lead = summed->sum == QUANTITY_WEIGHT;
	sum->lead += is_lead ? weight : 0;
	sum->major += stream_is_major(summed->stream) ? weight : 0;
}

static void tally_batch(struct sum_worker *worker, uint32_t summed, const struct kept_samples *kept,
			size_t count)
{
	static const uint8_t one_part[] = {0};
	const struct catalog *catalog = worker->plan->catalog;
	const bool has_parts = !summed && catalog->part_of_level.count;
	const uint8_t *part_of_level = has_parts ? catalog->part_of_level.items : one_part;
	const uint64_t highest_level = has_parts ? catalog->part_of_level.count - 1 : 0;
	const uint32_t first_category = summed ? LEVEL_PARTS + summed - 1 : 0;
	const uint32_t *bins = worker->plan->bin_of_stack;
	struct known_origin *origins = worker->origins.list.items;
	// Tallies lie far apart, so all are fetched before any is added to.
	struct addition {
		struct tally *to, more;
	} additions[BATCH_ROWS], *end = additions;
	for (size_t row = 0; row < count; row++) {
		struct known_origin *origin = &origins[kept->origins[row]];
		struct keyed_tally more = {
			origin->context,
			bins ? bins[kept->stacks[row]] : (uint32_t)kept->stacks[row],
			first_category + part_of_level[MIN(kept->levels[row], highest_level)],
			{kept->weights[row], kept->kinds[row] != SAMPLE_CONTINUED}};
		origin->weight += more.tally.weight;
		struct tally *of_bin = dense_tallies(&worker->tallies, more.context, more.category);
		if (of_bin) {
			__builtin_prefetch(&of_bin[more.bin]);
			*end++ = (struct addition){&of_bin[more.bin], more.tally};
		} else if (more.tally.weight || more.tally.samples) {
			tallies_add(&worker->tallies, more);
		}
	}
	for (const struct addition *next = additions; next < end; next++)
		tally_add(next->to, next->more);
}

// Filters come first, so that the other columns are read only where a sample is kept.
static void sum_batch(struct sum_worker *worker, const struct chunk_to_sum *chunk,
		      struct batch *batch)
{
	const struct sum_plan *plan = worker->plan;
	const struct summed_stream *summed = &plan->catalog->summed.items[chunk->summed];
	struct kept_samples kept;
	if (plan->drops_stacks)
		drop_stacks(plan->summing, batch);
	origins_number(&worker->origins, batch, kept.origins);
	batch_read(batch, COLUMN_WEIGHT, kept.weights);
	batch_read(batch, COLUMN_STACK, kept.stacks);
	batch_read(batch, COLUMN_KIND, kept.kinds);
	batch_read(batch, COLUMN_CONCURRENCY, kept.levels);
	if (chunk->is_cut)
		clip_batch(&plan->query->filters, summed->stream, batch, &kept);
	for (size_t row = 0; worker->weights_of_stack && row < batch->count; row++)
		add_weights(&worker->weights_of_stack[kept.stacks[row]], summed, kept.weights[row]);
	tally_batch(worker, chunk->summed, &kept, batch->count);
}

static void sum_chunks(void *context)
{
	struct sum_worker *worker = context;
	const struct catalog *catalog = worker->plan->catalog;
	unsigned wanted = worker->origins.columns | 1U << COLUMN_WEIGHT | 1U << COLUMN_STACK |
			  1U << COLUMN_CONCURRENCY | 1U << COLUMN_KIND;
	scoped(chunk_reader) struct chunk_reader reader = {0};
	for (const struct chunk_to_sum *chunk = worker->first; chunk < worker->end; chunk++) {
		// Each stream's times start again.
		if (chunk > worker->first && chunk->summed != chunk[-1].summed)
			worker->origins.next_interval = 0;
		worker->failure =
			read_chunk(&reader, catalog->profile,
				   &catalog->summed.items[chunk->summed].stream->samples,
				   chunk->index, wanted | (unsigned)chunk->is_cut << COLUMN_TIME);
		for (struct batch batch = {&reader.chunk}; !worker->failure && batch_next(&batch);)
			sum_batch(worker, chunk, &batch);
		if (!worker->failure &&
		    worker->tallies.sparse.count / 2 > query_most_nodes(worker->plan->query))
			worker->failure = error_too_many_rows();
		if (worker->failure)
			return;
	}
}

static void choose_chunks(struct sum_plan *plan)
{
	const struct filters *filters = &plan->query->filters;
	size_t streams = plan->query->with_companions ? plan->catalog->summed.count : 1;
	for (uint32_t summed = 0; summed < streams; summed++) {
		const struct stream *stream = plan->catalog->summed.items[summed].stream;
		for (uint32_t i = 0; i < stream->samples.chunks.count; i++) {
			const struct sample_chunk *chunk = &stream->samples.chunks.items[i];
			uint64_t reach_ns =
				chunk->last_ns + (stream_lasts(stream) ? LONGEST_SAMPLE_NS : 0);
			bool is_cut = chunk->first_ns < filters->begin_ns ||
				      reach_ns >= filters_end_ns(filters);
			if (reach_ns >= filters->begin_ns &&
			    chunk->first_ns < filters_end_ns(filters))
				vec_push(&plan->chunks, (struct chunk_to_sum){summed, i, is_cut});
		}
	}
}

static void bin_stacks(struct sum_plan *plan)
{
	const struct summing *summing = plan->summing;
	const uint8_t *parts = plan->catalog->part_of_stack;
	size_t stacks = plan->catalog->profile->stacks.count;
	scoped_free uint32_t *bin_after =
		xcalloc(summing->place_count * STACK_PARTS, sizeof(uint32_t));
	plan->bin_of_stack = xcalloc(stacks, sizeof(uint32_t));
	for (uint32_t stack = 0; stack < stacks; stack++) {
		size_t place = summing->place_of_stack ? summing->place_of_stack[stack] : 0;
		if (place == NO_INDEX)
			continue;
		uint32_t *after = &bin_after[place * STACK_PARTS + (parts ? parts[stack] : 0)];
		if (!*after)
			*after = (uint32_t)vec_push(&plan->stack_of_bin, stack) + 1;
		plan->bin_of_stack[stack] = *after - 1;
	}
}

static void sum_worker_init(struct sum_worker *worker, const struct sum_plan *plan, size_t first,
			    size_t end)
{
	const struct profile *profile = plan->catalog->profile;
	size_t bins = plan->bin_of_stack ? plan->stack_of_bin.count : profile->stacks.count;
	// Arrays are worth it up to about one tally for each sample.
	size_t samples = 0;
	vec_for_each(chunk, &plan->catalog->lead->samples.chunks)
		samples += chunk->rows;
	size_t most_dense = 1 + MIN(samples, (size_t)MOST_DENSE_TALLIES) / MAX(bins, 1);
	*worker = (struct sum_worker){plan, plan->chunks.items + first, plan->chunks.items + end,
				      .tallies = {bins, most_dense}};
	view_init(&worker->view, plan->catalog, (struct view_modes){0});
	origins_init(&worker->origins, plan->query, &worker->view);
	if (plan->bin_of_stack && plan->summing->weights_of_stack)
		worker->weights_of_stack =
			xcalloc(profile->stacks.count, sizeof(struct stack_weights));
}

struct tally_merger {
	struct tallies *into;
	uint32_t *contexts; // its own, by those of the other worker
};

static bool merge_tally(void *visitor, struct keyed_tally tally)
{
	struct tally_merger *merger = visitor;
	tally.context = merger->contexts[tally.context];
	tallies_add(merger->into, tally);
	return true;
}

static void merge_worker(struct sum_worker *into, struct sum_worker *from)
{
	scoped_free uint32_t *contexts =
		xcalloc(from->origins.contexts.entries.count, sizeof(*contexts));
	vec_for_each(known, &from->origins.list) {
		if (known->context == NO_INDEX)
			continue;
		uint32_t number = origins_find(&into->origins, known->origin);
		assert(number != NO_INDEX);
		into->origins.list.items[number].weight += known->weight;
		contexts[known->context] = into->origins.list.items[number].context;
	}
	tallies_visit(&from->tallies, merge_tally,
		      &(struct tally_merger){&into->tallies, contexts});
}

static bool hand_over(void *visitor, struct keyed_tally from)
{
	const struct sum_plan *plan = visitor;
	const struct catalog *catalog = plan->catalog;
	bool is_lead = from.category < LEVEL_PARTS;
	const struct summed_stream *summed =
		&catalog->summed.items[is_lead ? 0 : 1 + from.category - LEVEL_PARTS];
	struct stack_sum sum = {from.context,
				plan->bin_of_stack ? plan->stack_of_bin.items[from.bin] : from.bin};
	uint64_t *of = sum.amounts.of, weight = from.tally.weight;
	of[summed->sum] = weight;
	if (summed->count < QUANTITIES)
		of[summed->count] = from.tally.samples;
	if (!is_lead && stream_is_major(summed->stream))
		of[QUANTITY_MAJOR] = weight;
	if (is_lead && from.category)
		of[QUANTITY_LEVEL_PARTS + from.category - 1] = weight;
	if (is_lead && catalog->part_of_stack && catalog->part_of_stack[sum.stack])
		of[QUANTITY_STACK_PARTS + catalog->part_of_stack[sum.stack] - 1] = weight;
	if (!plan->bin_of_stack && plan->summing->weights_of_stack)
		add_weights(&plan->summing->weights_of_stack[sum.stack], summed, weight);
	return plan->summing->take(plan->summing->taker, &sum);
}

// Leaves all sums with the first worker.
static struct error *run_workers(const struct sum_plan *plan, struct sum_worker *all, size_t count)
{
	scoped(workers) struct workers threads = WORKERS_INIT;
	for (size_t i = 0; i < count; i++) {
		sum_worker_init(&all[i], plan, plan->chunks.count * i / count,
				plan->chunks.count * (i + 1) / count);
		workers_add(&threads, sum_chunks, &all[i]);
	}
	workers_run(&threads);
	struct error *err = NULL;
	struct stack_weights *weights = plan->summing->weights_of_stack;
	for (struct sum_worker *worker = all; worker < all + count; worker++) {
		err = err ?: take_pointer(&worker->failure);
		error_free(worker->failure);
		for (size_t i = 0;
		     worker->weights_of_stack && i < worker->view.profile->stacks.count; i++) {
			weights[i].lead += worker->weights_of_stack[i].lead;
			weights[i].major += worker->weights_of_stack[i].major;
		}
		if (worker > all) {
			merge_worker(all, worker);
			sum_worker_deinit(worker);
		}
	}
	return err;
}

struct error *sum_samples(const struct query *query, struct answer *answer,
			  const struct summing *summing)
{
	scoped(sum_plan) struct sum_plan plan = {query, answer->view.catalog, summing,
						 .drops_stacks =
							 filters_test_code(&query->filters)};
	vec_reserve(&plan.chunks, 1);
	choose_chunks(&plan);
	if (!summing->place_of_stack ||
	    (summing->leaves_only && grouping_part(&query->grouping, false).count))
		bin_stacks(&plan);
	size_t count = CLAMP(plan.chunks.count / FEWEST_CHUNKS_OF_WORKER, 1, MOST_WORKERS);
	scoped_free struct sum_worker *workers = xcalloc(count, sizeof(*workers));
	struct error *err = run_workers(&plan, workers, count);
	if (!err) {
		origins_choose_contexts(&workers->origins, answer);
		err = tallies_visit(&workers->tallies, hand_over, &plan) ? NULL
									 : error_too_many_rows();
	}
	sum_worker_deinit(workers);
	return err;
}
