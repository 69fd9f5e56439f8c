// The sums of declared streams and labels against a naive reference, on random profiles. Samples
// are compressed or held, and summed by one worker or several.
#include "base/cleanup.h"
#include "query/groups.h"
#include "store/result/plain_samples.h"

#include <setjmp.h>

#include <cmocka.h>

enum { FUNCTIONS = 6, STACKS = 60, THREADS = 5, VALUES = 4, CPUS = 4, NS_APART = 20000 };
enum { CPU, LASTING, SHARED, BYTES, FREED, STREAMS };

static const struct stream declared[STREAMS] = {
	[LASTING] = {"lasting", "cpu", "Lasting", "Lasting", "Lasting Count",
		     .timing = TIMING_BEGINS, .flags = STREAM_IS_MAJOR},
	[SHARED] = {"shared", "cpu", "Shared", "Shared", .timing = TIMING_SHARED},
	[BYTES] = {"bytes", "", "Bytes", "Bytes", "Byte Count", .unit = UNIT_BYTES},
	[FREED] = {"freed", "bytes", "Freed", "Freed", .unit = UNIT_BYTES},
};

struct trial {
	struct profile profile;
	VEC(struct sample) samples;
};

static void trial_deinit(struct trial *trial)
{
	profile_deinit(&trial->profile);
	vec_deinit(&trial->samples);
}

static uint32_t below(size_t limit)
{
	return (uint32_t)((size_t)lrand48() % limit);
}

static const char *numbered(struct profile *profile, const char *stem, size_t number)
{
	scoped_free char *name = xasprintf("%s%zu", stem, number);
	return intern_string(&profile->strings, name);
}

static void add_code(struct profile *profile)
{
	const char *none = intern_string(&profile->strings, "");
	uint32_t first_frame = profile->frames.count;
	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		// Time in the first is overhead.
		const char *name = numbered(profile, "f", i);
		uint32_t module =
			vec_push(&profile->modules,
				 (struct module){numbered(profile, i ? "m" : "libgomp", i), none,
						 none, none, .is_system = i % 2});
		uint32_t function =
			vec_push(&profile->functions, (struct function){name, name, module});
		uint32_t scope =
			vec_push(&profile->scopes, (struct scope){NO_INDEX, SCOPE_FUNCTION,
								  function, .vectorization = none});
		vec_push(&profile->frames, (struct frame){scope});
	}
	for (uint32_t i = 0; i < STACKS; i++)
		vec_push(&profile->stacks,
			 (struct stack){i ? RESERVED_STACKS + below(i) : STACK_ROOT,
					first_frame + below(FUNCTIONS)});
}

// The values of "colour" have odd indexes, and those of "shape" even ones.
static void add_origins(struct profile *profile)
{
	profile_set_info(profile, INFO_USABLE_CPUS, "4");
	vec_push(&profile->processes, (struct process){numbered(profile, "process", 0)});
	for (uint32_t i = 0; i < THREADS; i++)
		vec_push(&profile->threads, (struct thread){numbered(profile, "thread", i), 0, i});
	profile_add_label(profile, &(struct label){"shape", "Shape", .none = "value0"});
	profile_add_label(profile, &(struct label){"colour", "Colour", .none = "value0"});
	for (uint32_t i = 1; i <= VALUES; i++)
		vec_push(&profile->label_values,
			 (struct label_value){i % 2, numbered(profile, "value", i), ""});
	for (size_t stream = LASTING; stream < STREAMS; stream++)
		profile_add_stream(profile, &declared[stream]);
}

static void make_trial(struct trial *trial, long seed, size_t count)
{
	struct profile *profile = &trial->profile;
	srand48(seed);
	profile_init(profile);
	profile->elapsed_ns = count * NS_APART;
	add_code(profile);
	add_origins(profile);
	// So that weights are held in each width.
	uint64_t heaviest = UINT64_C(1) << (seed % 5 * 7);
	for (size_t i = 0; i < count; i++) {
		struct sample sample = {i * NS_APART,
					1 + below(heaviest),
					RESERVED_STACKS + below(STACKS),
					below(THREADS),
					.kind = below(5) ? SAMPLE_COMPLETE : SAMPLE_CONTINUED,
					.concurrency = 1 + below(7)};
		uint32_t stream = below(2) ? CPU : below(STREAMS), place = below(2);
		sample.weight *= stream == SHARED ? sample.concurrency : 1;
		sample.labels[place] = below(2) * (1 + 2 * below(VALUES / 2));
		sample.labels[!place] = below(2) * (2 + 2 * below(VALUES / 2));
		samples_append(&profile->streams.items[stream].samples, sample);
		sample.stream = stream;
		vec_push(&trial->samples, sample);
	}
	vec_for_each(stream, &profile->streams)
		samples_finish(&stream->samples);
}

// A query in the reference's own terms. Each of the first three is NO_INDEX for no filter.
struct wish {
	uint32_t dropped_thread, kept_colour, kept_function;
	uint64_t begin_ns, end_ns;
	bool by_thread, by_shape, by_function;
};

// The figures of a row, as the columns of these names.
static const char *const figures[] = {"CPU Time",      "CPU Time:Overhead Time",
				      "CPU Time:Poor", "CPU Time:Over",
				      "Lasting",       "Lasting Count",
				      "Shared",	       "Bytes",
				      "Byte Count",    "Freed"};
enum {
	OF_CPU,
	OF_OVERHEAD,
	OF_POOR,
	OF_OVER,
	OF_LASTING,
	OF_LASTING_COUNT,
	OF_SHARED,
	OF_BYTES,
	OF_BYTE_COUNT,
	OF_FREED,
	FIGURES
};

typedef int64_t sums_by_row[THREADS][VALUES + 1][FUNCTIONS][FIGURES];

static uint32_t value_with(const uint32_t *labels, uint32_t parity)
{
	return labels[0] && labels[0] % 2 == parity ? labels[0]
	       : labels[1] % 2 == parity	    ? labels[1]
						    : 0;
}

static uint32_t function_of_frame(const struct profile *profile, uint32_t frame)
{
	return (uint32_t)(site_function(profile, site_of_frame(profile, frame))->name[1] - '0');
}

static int64_t *row_of(sums_by_row sums, const struct wish *wish, uint32_t thread,
		       const uint32_t *labels, uint32_t function)
{
	return sums[wish->by_thread * thread][wish->by_shape * value_with(labels, 0)]
		   [wish->by_function * function];
}

static void add_reference(const struct profile *profile, const struct wish *wish,
			  const struct sample *sample, sums_by_row sums)
{
	uint32_t function = function_of_frame(profile, profile->stacks.items[sample->stack].frame);
	if (sample->thread == wish->dropped_thread ||
	    (wish->kept_colour != NO_INDEX && value_with(sample->labels, 1) != wish->kept_colour) ||
	    (wish->kept_function != NO_INDEX && function != wish->kept_function))
		return;
	int64_t *row = row_of(sums, wish, sample->thread, sample->labels, function);
	bool begins_within = sample->time_ns >= wish->begin_ns && sample->time_ns < wish->end_ns;
	int64_t weight = begins_within ? (int64_t)sample->weight : 0,
		count = begins_within && sample->kind != SAMPLE_CONTINUED;
	uint64_t threads = sample->stream == SHARED ? sample->concurrency : 1;
	int64_t overlap = (int64_t)MIN(sample->time_ns + sample->weight / threads, wish->end_ns) -
			  (int64_t)MAX(sample->time_ns, wish->begin_ns);
	switch (sample->stream) {
	case CPU:
		row[OF_CPU] += weight;
		row[OF_OVERHEAD] += function == 0 ? weight : 0;
		row[OF_POOR] += sample->concurrency <= CPUS / 2 ? weight : 0;
		row[OF_OVER] += sample->concurrency > CPUS ? weight : 0;
		break;
	case LASTING:
		row[OF_LASTING] += MAX(overlap, 0);
		row[OF_LASTING_COUNT] += count;
		break;
	case SHARED:
		row[OF_SHARED] += MAX(overlap, 0) * (int64_t)threads;
		break;
	case BYTES:
		row[OF_BYTES] += weight;
		row[OF_BYTE_COUNT] += count;
		break;
	default:
		row[OF_FREED] += weight;
	}
}

static void ask(struct query *query, const struct catalog *catalog, bool groups, const char *key,
		const char *test, uint32_t value)
{
	const struct dimension *dimension;
	scoped_free char *filter = xasprintf("%s%u", test, value);
	assert_null(catalog_find_key(catalog, key, &dimension));
	if (groups)
		grouping_add(&query->grouping, dimension);
	if (value != NO_INDEX)
		assert_null(filters_add(&query->filters, catalog, filter));
}

// Returns how many rows the answer has.
static size_t take_answer(const struct profile *profile, size_t lead, const struct wish *wish,
			  sums_by_row sums)
{
	scoped(catalog) struct catalog catalog = {0};
	catalog_init(&catalog, profile, &profile->streams.items[lead]);
	struct query query = {.filters = {.begin_ns = wish->begin_ns, .end_ns = wish->end_ns},
			      .shape = below(3),
			      .with_companions = true,
			      .lacks_frames = below(2)};
	ask(&query, &catalog, wish->by_thread, "thread", "thread-id!=", wish->dropped_thread);
	ask(&query, &catalog, wish->by_shape, "Shape", "colour=value", wish->kept_colour);
	ask(&query, &catalog, wish->by_function, "function", "function=f", wish->kept_function);
	scoped(answer) struct answer answer = {0};
	scoped(groups) struct groups places = {0};
	scoped(answer) struct answer earlier = {0};
	if (below(2)) {
		struct query first = {.filters = query.filters,
				      .with_companions = below(4),
				      .kept_columns =
					      1U << COLUMN_THREAD | below(2) * LABEL_COLUMNS};
		assert_null(query_run(&catalog, &first, &earlier));
		query.earlier = &earlier;
	}
	assert_null(query_run(&catalog, &query, &answer));
	groups_of_places(&answer, &places);
	vec_for_each(place, &places.list) {
		struct point point = answer_point(&answer, place->node);
		int64_t *row = row_of(
			sums, wish, point.origin.thread, point.origin.labels,
			wish->by_function ? function_of_frame(profile, point.site.frame) : 0);
		for (size_t i = 0; i < FIGURES; i++)
			row[i] -= (int64_t)named_amount(&catalog, figures[i], &place->costs.self);
	}
	filters_deinit(&query.filters);
	return places.list.count;
}

static uint32_t perhaps(uint32_t value)
{
	return below(3) ? NO_INDEX : value;
}

static void compare_answers(long seed, size_t samples, size_t wishes)
{
	scoped(trial) struct trial trial = {0};
	make_trial(&trial, seed, samples);
	uint64_t step_ns = trial.profile.elapsed_ns / 1000;
	size_t rows = 0;
	for (size_t number = 0; number < wishes; number++) {
		if (number == wishes / 2)
			assert_null(profile_hold_samples(&trial.profile));
		struct wish wish = {perhaps(below(THREADS)),   perhaps(3),
				    perhaps(below(FUNCTIONS)), below(2) * step_ns * below(300),
				    .by_thread = below(2),     .by_shape = below(2),
				    .by_function = below(2)};
		wish.end_ns = below(2) ? INT64_MAX : wish.begin_ns + 1 + step_ns * below(1000);
		sums_by_row sums = {0};
		vec_for_each(sample, &trial.samples)
			add_reference(&trial.profile, &wish, sample, sums);
		rows += take_answer(&trial.profile, CPU, &wish, sums);
		rows += take_answer(&trial.profile, BYTES, &wish, sums);
		if (memcmp(sums, (sums_by_row){0}, sizeof(sums)) != 0)
			fail_msg("seed %ld differs for wish %zu", seed, number);
	}
	assert_true(rows > 0);
}

static void test_every_measure_agrees_with_the_reference(void **state)
{
	(void)state;
	for (long seed = 0; seed < 10; seed++)
		compare_answers(seed, 1500, 60);
}

static void test_so_it_does_where_workers_share_the_chunks(void **state)
{
	(void)state;
	compare_answers(4, 12 * SAMPLE_CHUNK_ROWS, 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_measure_agrees_with_the_reference),
		cmocka_unit_test(test_so_it_does_where_workers_share_the_chunks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
