// Held and indexed samples must give the answers that compressed ones give.
#include "base/cleanup.h"
#include "base/macros.h"
#include "query/groups.h"
#include "query/sample_index.h"
#include "store/result/plain_samples.h"

#include <setjmp.h>

#include <cmocka.h>

enum { FUNCTIONS = 6, STACKS = 60, THREADS = 5, NAMES = 4, SPANS = 20, NS_APART = 20000 };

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

static void add_origins(struct profile *profile)
{
	profile_set_info(profile, INFO_RECORDS_WAITS, "1");
	profile_set_info(profile, INFO_USABLE_CPUS, "4");
	vec_push(&profile->processes, (struct process){numbered(profile, "process", 0)});
	for (uint32_t i = 0; i < THREADS; i++)
		vec_push(&profile->threads, (struct thread){numbered(profile, "thread", i), 0, i});
	for (uint32_t i = 1; i < NAMES; i++) {
		const char *name = numbered(profile, "name", i);
		vec_push(&profile->span_names, (struct span_name){SPAN_TASK, name, name});
		vec_push(&profile->sync_objects, (struct sync_object){SYNC_MUTEX, name});
	}
	for (uint32_t i = 0; i < SPANS; i++)
		vec_push(&profile->spans, (struct span){.name = 1, .value = i});
	for (uint64_t i = 0; i < 3; i++)
		vec_push(&profile->intervals,
			 (struct interval){INTERVAL_MARK, numbered(profile, "mark", i % 2),
					   profile->elapsed_ns * i / 3,
					   profile->elapsed_ns * (2 * i + 1) / 6});
}

static void make_profile(struct profile *profile, long seed, size_t count)
{
	srand48(seed);
	profile_init(profile);
	profile->elapsed_ns = count * NS_APART;
	add_code(profile);
	add_origins(profile);
	// So that weights are held in each width.
	uint64_t heaviest = UINT64_C(1) << (seed % 5 * 7);
	for (size_t i = 0; i < count; i++) {
		uint32_t kind = below(2) ? SAMPLE_COMPLETE : below(SAMPLE_KINDS);
		uint64_t weight_ns = 1 + below(heaviest);
		if (kind == SAMPLE_NOT_SAMPLED && seed % 2)
			weight_ns <<= 20;
		samples_append(
			&profile->samples,
			(struct sample){i * NS_APART, weight_ns,
					below(50) ? RESERVED_STACKS + below(STACKS) : STACK_ROOT,
					below(THREADS), below(9) ? below(3) : 5000, kind, below(7),
					below(NAMES), below(4) ? 0 : below(SPANS),
					.object = below(4) ? 0 : below(NAMES)});
	}
	samples_finish(&profile->samples);
}

static void choose_filters(struct filters *filters, uint64_t elapsed_ns)
{
	static const char *const texts[] = {
		"thread-id=1", "thread-id!=2", "task=name1", "function=f2", "function!=f3",
		"mark=mark0",  "frame=3",      "module=m2",  "cpuid=5000",  "sync-object!=name2",
	};
	for (size_t count = below(3); count; count--)
		assert_null(filters_add(filters, texts[below(COUNT_OF(texts))]));
	filters->begin_ns = below(2) * (elapsed_ns / 1000 * below(700));
	filters->end_ns = below(2) * (filters->begin_ns + 1 + elapsed_ns / 1000 * below(700));
}

static void choose_query(struct query *query)
{
	static const enum dimension_id keys[] = {
		DIMENSION_FUNCTION, DIMENSION_FUNCTION, DIMENSION_MODULE,
		DIMENSION_THREAD,   DIMENSION_TASK,	DIMENSION_MARK,
		DIMENSION_FRAME,    DIMENSION_OBJECT,	DIMENSION_CPU};
	*query = (struct query){
		.filters = query->filters, .shape = below(3), .with_waits = below(2)};
	query->modes.stacks = below(3);
	for (size_t count = 1 + !below(4); count; count--)
		grouping_add(&query->grouping, &dimensions[keys[below(COUNT_OF(keys))]]);
}

// The same for the same rows in any order.
static uint64_t fingerprint(const struct profile *profile, const struct query *query, size_t *rows)
{
	scoped(answer) struct answer answer = {0};
	scoped(groups) struct groups places = {0};
	assert_null(query_run(profile, query, &answer));
	groups_of_places(&answer, &places);
	uint64_t sum = source_content_hash(answer.frame_ns.items,
					   answer.frame_ns.count * sizeof(uint64_t));
	vec_for_each(place, &places.list) {
		struct point point = answer_point(&answer, place->node);
		const char *label = grouping_label(&query->grouping, &answer.view, &point);
		sum += hash_u64(source_content_hash(label, strlen(label)) ^
				source_content_hash(&place->costs, sizeof(place->costs)));
	}
	*rows += places.list.count;
	return sum;
}

static void compare_answers(long seed, size_t samples, size_t filterings)
{
	scoped(profile) struct profile plain = {0};
	scoped(profile) struct profile indexed = {0};
	make_profile(&plain, seed, samples);
	make_profile(&indexed, seed, samples);
	assert_null(profile_hold_samples(&indexed));
	indexed.samples.index = sample_index_new();
	size_t rows = 0;
	for (size_t filtering = 0; filtering < filterings; filtering++) {
		scoped(filters) struct filters filters = {0};
		choose_filters(&filters, plain.elapsed_ns);
		// Several in a row, since those share their sums.
		for (struct query query = {.filters = filters}; choose_query(&query), below(4);) {
			if (fingerprint(&plain, &query, &rows) !=
			    fingerprint(&indexed, &query, &rows))
				fail_msg("seed %ld differs under filtering %zu", seed, filtering);
		}
	}
	sample_index_free(indexed.samples.index);
	assert_true(rows > 0);
}

static void test_any_query_gives_the_same_answer(void **state)
{
	(void)state;
	for (long seed = 0; seed < 10; seed++)
		compare_answers(seed, 1500, 40);
}

static void test_so_it_does_where_workers_share_the_chunks(void **state)
{
	(void)state;
	compare_answers(4, 8 * SAMPLE_CHUNK_ROWS + 100, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_query_gives_the_same_answer),
		cmocka_unit_test(test_so_it_does_where_workers_share_the_chunks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
