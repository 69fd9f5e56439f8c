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
	bool drops_stacks, sums_origins;
	// Each stack is its own bin, and these are empty, unless that would mean a tally for each
	// context and stack where only places are asked for.
	uint32_t *bin_of_stack;
	VEC(uint32_t) stack_of_bin;
};

// The samples of a batch that the filters on code and origins keep. Past `count` are those of
// earlier batches, so that a loop may run over all rows, which compilers turn into vector
// instructions.
struct kept_samples {
	size_t count;
	uint64_t weights[BATCH_ROWS], stacks[BATCH_ROWS], kinds[BATCH_ROWS], levels[BATCH_ROWS];
	uint32_t origins[BATCH_ROWS];
	uint8_t categories[BATCH_ROWS], is_counted[BATCH_ROWS];
};

struct sum_worker {
	const struct sum_plan *plan;
	const struct chunk_to_sum *first, *end;
	struct view view; // its own, since a view makes names as they are asked for
	struct origins origins;
	struct kept_samples kept;
	struct tallies of_stack;		       // by context and bin
	VEC(struct tally) of_origin[TALLY_CATEGORIES]; // by origin * STACK_PARTS + the stack's part
	struct stack_weights *weights_of_stack;	       // only where stacks share bins
						// NULL if they are not wanted, or are the tallies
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
	tallies_deinit(&worker->of_stack);
	for (size_t category = 0; category < TALLY_CATEGORIES; category++)
		vec_deinit(&worker->of_origin[category]);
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

static void read_kept(const struct catalog *catalog, uint32_t summed, const struct batch *batch,
		      struct kept_samples *kept)
{
	const uint8_t *parts = catalog->part_of_level.items;
	const size_t levels = summed ? 0 : catalog->part_of_level.count;
	batch_read(batch, COLUMN_WEIGHT, kept->weights);
	batch_read(batch, COLUMN_STACK, kept->stacks);
	batch_read(batch, COLUMN_KIND, kept->kinds);
	batch_read(batch, COLUMN_CONCURRENCY, kept->levels);
	for (size_t row = 0; row < BATCH_ROWS; row++)
		kept->is_counted[row] = (uint8_t)kept->kinds[row] != SAMPLE_CONTINUED;
	memset(kept->categories, summed ? LEVEL_PARTS + (int)summed - 1 : 0, BATCH_ROWS);
	for (size_t row = 0, count = kept->count; levels && row < count; row++)
		kept->categories[row] = parts[MIN(kept->levels[row], levels - 1)];
}

// One that lies outside the time filter is left with no weight, and does not count.
static void clip_batch(const struct filters *filters, const struct stream *stream,
		       const struct batch *batch, struct kept_samples *kept)
{
	uint64_t times_ns[BATCH_ROWS];
	batch_read(batch, COLUMN_TIME, times_ns);
	for (size_t row = 0; row < batch->count; row++) {
		struct sample sample = {times_ns[row], kept->weights[row],
					.concurrency = kept->levels[row]};
		bool is_within = filters_clip(filters, stream, &sample);
		kept->weights[row] = is_within ? sample.weight : 0;
		kept->is_counted[row] &= is_within && sample.kind != SAMPLE_CONTINUED;
	}
}

static void add_weights(struct stack_weights *sum, const struct summed_stream *summed,
			uint64_t weight)
{
	bool is_lead = summed->sum == QUANTITY_WEIGHT;
	sum->lead += is_lead ? weight : 0;
	sum->major += stream_is_major(summed->stream) ? weight : 0;
}

static struct tally tally_of(const struct kept_samples *kept, size_t row)
{
	return (struct tally){kept->weights[row], kept->is_counted[row]};
}

static void tally_batch(struct tallies *tallies, const uint32_t *contexts, const uint32_t *bins,
			const struct kept_samples *kept)
{
	// Tallies lie far apart, so all are fetched before any is added to.
	struct tally *targets[BATCH_ROWS], ignored = {0};
	const size_t count = kept->count;
	struct tallies known = *tallies;
	for (size_t row = 0; row < count; row++) {
		struct tally *of_bin = dense_tallies(&known, contexts[row], kept->categories[row]);
		targets[row] = of_bin ? &of_bin[bins[row]] : &ignored;
		__builtin_prefetch(targets[row]);
		if (__builtin_expect(of_bin || !(kept->weights[row] || kept->is_counted[row]),
				     true))
			continue;
		tallies_add(tallies,
			    (struct keyed_tally){contexts[row], bins[row], kept->categories[row],
						 tally_of(kept, row)});
		known.dense = tallies->dense;
	}
	for (size_t row = 0; row < count; row++)
		tally_add(targets[row], tally_of(kept, row));
}

static inline void add_to_origin(struct sum_worker *worker, size_t category, size_t index,
				 struct tally more)
{
	if (__builtin_expect(index >= worker->of_origin[category].count, false))
		vec_resize(&worker->of_origin[category], worker->origins.list.count * STACK_PARTS);
	tally_add(&worker->of_origin[category].items[index], more);
}

static void tally_by_origin(struct sum_worker *worker, const struct kept_samples *kept)
{
	const uint8_t *parts = worker->plan->catalog->part_of_stack;
	for (size_t row = 0, count = kept->count; row < count; row++) {
		size_t part = parts ? parts[kept->stacks[row]] : 0;
		add_to_origin(worker, kept->categories[row],
			      (size_t)kept->origins[row] * STACK_PARTS + part, tally_of(kept, row));
	}
}

static void tally_by_stack(struct sum_worker *worker, const struct summed_stream *summed,
			   const struct kept_samples *kept)
{
	const uint32_t *bin_of_stack = worker->plan->bin_of_stack;
	uint32_t contexts[BATCH_ROWS] = {0}, bins[BATCH_ROWS];
	for (size_t row = 0; worker->origins.grouping.count && row < kept->count; row++) {
		struct known_origin *origin = &worker->origins.list.items[kept->origins[row]];
		origin->weight += kept->weights[row];
		contexts[row] = origin->context;
	}
	for (size_t row = 0; row < BATCH_ROWS; row++)
		bins[row] = (uint32_t)kept->stacks[row];
	for (size_t row = 0; bin_of_stack && row < kept->count; row++) {
		add_weights(&worker->weights_of_stack[bins[row]], summed, kept->weights[row]);
		bins[row] = bin_of_stack[bins[row]];
	}
	tally_batch(&worker->of_stack, contexts, bins, kept);
}

// Filters come first, so that the other columns are read only where a sample is kept.
static void sum_batch(struct sum_worker *worker, const struct chunk_to_sum *chunk,
		      struct batch *batch)
{
	const struct sum_plan *plan = worker->plan;
	const struct summed_stream *summed = &plan->catalog->summed.items[chunk->summed];
	struct kept_samples *kept = &worker->kept;
	if (plan->drops_stacks)
		drop_stacks(plan->summing, batch);
	origins_number(&worker->origins, batch, kept->origins);
	if (!(kept->count = batch->count))
		return;
	read_kept(plan->catalog, chunk->summed, batch, kept);
	if (chunk->is_cut)
		clip_batch(&plan->query->filters, summed->stream, batch, kept);
	if (plan->summing)
		tally_by_stack(worker, summed, kept);
	if (plan->sums_origins)
		tally_by_origin(worker, kept);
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
		    worker->of_stack.sparse.count / 2 > query_most_nodes(worker->plan->query))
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
		size_t place = summing->place_of_stack[stack];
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
				      .of_stack = {bins, most_dense}};
	view_init(&worker->view, plan->catalog, (struct view_modes){0});
	origins_init(&worker->origins, plan->query, &worker->view);
	if (plan->bin_of_stack)
		worker->weights_of_stack =
			xcalloc(profile->stacks.count, sizeof(struct stack_weights));
}

struct tally_merger {
	struct tallies *into;
	uint32_t *contexts; // its own numbers, by those of the other worker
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
	scoped_free uint32_t *numbers = xcalloc(from->origins.list.count, sizeof(*numbers));
	vec_for_each(known, &from->origins.list) {
		if (known->context == NO_INDEX)
			continue;
		uint32_t number = origins_find(&into->origins, known->origin);
		assert(number != NO_INDEX);
		numbers[known - from->origins.list.items] = number;
		into->origins.list.items[number].weight += known->weight;
		contexts[known->context] = into->origins.list.items[number].context;
	}
	tallies_visit(&from->of_stack, merge_tally,
		      &(struct tally_merger){&into->of_stack, contexts});
	for (size_t category = 0; category < TALLY_CATEGORIES; category++) {
		const struct tally *tallies = from->of_origin[category].items;
		for (size_t i = 0; i < from->of_origin[category].count; i++) {
			if (tallies[i].weight || tallies[i].samples)
				add_to_origin(into, category,
					      (size_t)numbers[i / STACK_PARTS] * STACK_PARTS +
						      i % STACK_PARTS,
					      tallies[i]);
		}
	}
}

// Returns the stream that the tally is of.
static const struct summed_stream *add_tally(const struct catalog *catalog, struct keyed_tally from,
					     uint32_t stack_part, struct amounts *amounts)
{
	bool is_lead = from.category < LEVEL_PARTS;
	const struct summed_stream *summed =
		&catalog->summed.items[is_lead ? 0 : 1 + from.category - LEVEL_PARTS];
	uint64_t *of = amounts->of, weight = from.tally.weight;
	of[summed->sum] += weight;
	if (summed->count < QUANTITIES)
		of[summed->count] += from.tally.samples;
	if (!is_lead && stream_is_major(summed->stream))
		of[QUANTITY_MAJOR] += weight;
	if (is_lead && from.category)
		of[QUANTITY_LEVEL_PARTS + from.category - 1] += weight;
	if (is_lead && stack_part)
		of[QUANTITY_STACK_PARTS + stack_part - 1] += weight;
	return summed;
}

static bool hand_over_stack(void *visitor, struct keyed_tally from)
{
	const struct sum_plan *plan = visitor;
	const uint8_t *parts = plan->catalog->part_of_stack;
	struct stack_sum sum = {from.context,
				plan->bin_of_stack ? plan->stack_of_bin.items[from.bin] : from.bin};
	const struct summed_stream *summed =
		add_tally(plan->catalog, from, parts ? parts[sum.stack] : 0, &sum.amounts);
	if (!plan->bin_of_stack)
		add_weights(&plan->summing->weights_of_stack[sum.stack], summed, from.tally.weight);
	return plan->summing->take(plan->summing->taker, &sum);
}

static void hand_over_origins(const struct sum_worker *worker, struct answer *answer)
{
	answer->origin_columns = worker->origins.columns;
	for (size_t number = 0; number < worker->origins.list.count; number++) {
		struct origin_sum sum = {worker->origins.list.items[number].origin};
		bool has_samples = false;
		for (uint32_t category = 0; category < TALLY_CATEGORIES; category++) {
			for (size_t i = number * STACK_PARTS, part = 0;
			     part < STACK_PARTS && i < worker->of_origin[category].count;
			     i++, part++) {
				struct tally tally = worker->of_origin[category].items[i];
				has_samples |= tally.weight || tally.samples;
				add_tally(answer->view.catalog,
					  (struct keyed_tally){.category = category, tally}, part,
					  &sum.amounts);
			}
		}
		if (has_samples)
			vec_push(&answer->of_origin, sum);
	}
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
	for (struct sum_worker *worker = all; worker < all + count; worker++) {
		err = err ?: take_pointer(&worker->failure);
		error_free(worker->failure);
		for (size_t i = 0;
		     worker->weights_of_stack && i < worker->view.profile->stacks.count; i++) {
			struct stack_weights *weights = plan->summing->weights_of_stack;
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
						 .drops_stacks = filters_test_code(&query->filters),
						 .sums_origins = !summing || query->kept_columns};
	vec_reserve(&plan.chunks, 1);
	choose_chunks(&plan);
	if (summing && summing->leaves_only && grouping_part(&query->grouping, false).count)
		bin_stacks(&plan);
	size_t count = CLAMP(plan.chunks.count / FEWEST_CHUNKS_OF_WORKER, 1, MOST_WORKERS);
	scoped_free struct sum_worker *workers = xcalloc(count, sizeof(*workers));
	struct error *err = run_workers(&plan, workers, count);
	if (plan.sums_origins)
		hand_over_origins(workers, answer);
	if (!err && summing) {
		origins_choose_contexts(&workers->origins, answer);
		err = tallies_visit(&workers->of_stack, hand_over_stack, &plan)
			      ? NULL
			      : error_too_many_rows();
	}
	sum_worker_deinit(workers);
	return err;
}
