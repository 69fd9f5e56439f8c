// Samples that analyses add, against a model that looks at each moment by itself.
#include "base/cleanup.h"
#include "finalize/stamps.h"
#include "seeded.h"
#include "store/result/sample_reader.h"

#include <setjmp.h>

#include <cmocka.h>

enum { TRIALS = 200, MOMENTS = 100, THREADS = 3, TASKS = 4, SAMPLES = 40 };
enum { BYTES = 1, LASTING, SHARED, STREAMS };

static const struct stream declared[STREAMS] = {
	[BYTES] = {"bytes", .unit = UNIT_BYTES},
	[LASTING] = {"lasting", .count = "Count", .timing = TIMING_BEGINS},
	[SHARED] = {"shared", .timing = TIMING_SHARED},
};

struct model {
	bool is_paused[MOMENTS];
	uint32_t tasks[THREADS][MOMENTS];
	uint64_t weights[STREAMS][THREADS][TASKS + 1], lasting_count;
};

static uint32_t below(uint64_t *seed, uint64_t limit)
{
	return (uint32_t)seeded_below(seed, limit);
}

static void add_pauses(uint64_t *seed, struct timeline *timeline, struct model *model)
{
	for (uint32_t begin = below(seed, 60); begin < MOMENTS - 10; begin += below(seed, 60) + 1) {
		timeline_add_request(timeline, begin, true);
		for (uint32_t end = begin + 1 + below(seed, 9); begin < end; begin++)
			model->is_paused[begin] = true;
		timeline_add_request(timeline, begin, false);
	}
}

static void add_thread(uint64_t *seed, struct profile *profile, struct model *model)
{
	uint32_t thread = (uint32_t)vec_push(&profile->threads, (struct thread){""});
	for (uint32_t begin = below(seed, 20); begin < MOMENTS - 20; begin += below(seed, 9)) {
		struct span task = {begin, 1 + below(seed, 19), 1 + below(seed, TASKS), thread};
		vec_push(&profile->spans, task);
		bool is_kept = memchr(&model->is_paused[begin], false, task.length_ns);
		while (begin < task.begin_ns + task.length_ns)
			model->tasks[thread][begin++] = is_kept ? task.name : 0;
	}
}

static void add_sample(uint64_t *seed, struct stamper *stamper, struct model *model)
{
	struct sample sample = {below(seed, MOMENTS), .stream = 1 + below(seed, STREAMS - 1)};
	sample.thread = below(seed, THREADS);
	sample.concurrency = 1 + below(seed, 3);
	uint64_t length = sample.stream == BYTES ? 1 : 1 + below(seed, MOMENTS - sample.time_ns);
	uint64_t each = sample.stream == LASTING ? 1 : sample.concurrency;
	sample.weight = length * each;
	stamper_add(stamper, sample);

	bool is_kept = false;
	for (uint64_t time = sample.time_ns; time < sample.time_ns + length; time++) {
		uint32_t task = model->tasks[sample.thread]
					    [sample.stream == SHARED ? sample.time_ns : time];
		model->weights[sample.stream][sample.thread][task] +=
			each * !model->is_paused[time];
		is_kept |= !model->is_paused[time];
	}
	model->lasting_count += is_kept && sample.stream == LASTING;
}

static void check(const struct profile *profile, const struct model *model)
{
	scoped(sample_reader) struct sample_reader reader = {profile};
	for (uint32_t stream = 0; stream < STREAMS; stream++)
		sample_reader_add(&reader, &profile->streams.items[stream].samples, stream);
	struct model found = {0};
	struct sample last = {0};
	for (struct sample sample; sample_reader_next(&reader, &sample); last = sample) {
		assert_true(sample.time_ns > last.time_ns ||
			    (sample.time_ns == last.time_ns && sample.stream >= last.stream));
		found.weights[sample.stream][sample.thread][sample.task] += sample.weight;
		found.lasting_count += sample.stream == LASTING && sample.kind != SAMPLE_CONTINUED;
	}
	assert_null(reader.failure);
	assert_memory_equal(found.weights, model->weights, sizeof(found.weights));
	assert_int_equal(found.lasting_count, model->lasting_count);
}

static void samples_in_any_order_get_their_tasks_and_lose_their_pauses(void **state)
{
	(void)state;
	for (uint64_t trial = 0; trial < TRIALS; trial++) {
		uint64_t seed = trial;
		struct model model = {0};
		scoped(profile) struct profile profile;
		profile_init(&profile);
		profile.elapsed_ns = MOMENTS;
		for (size_t stream = BYTES; stream < STREAMS; stream++)
			profile_add_stream(&profile, &declared[stream]);
		for (size_t task = 0; task < TASKS; task++)
			vec_push(&profile.span_names, (struct span_name){SPAN_TASK, "", ""});
		scoped(timeline) struct timeline timeline = {&profile};
		add_pauses(&seed, &timeline, &model);
		for (size_t thread = 0; thread < THREADS; thread++)
			add_thread(&seed, &profile, &model);
		timeline_finish(&timeline, &(struct trace_health){0}, false);

		scoped(stamper) struct stamper stamper = {&profile, &timeline};
		for (size_t i = 0; i < SAMPLES; i++) {
			if (i == SAMPLES / 2)
				stamper_prepare(&stamper);
			add_sample(&seed, &stamper, &model);
		}
		assert_null(stamper_finish(&stamper));
		assert_null(profile_deal_samples(&profile));
		check(&profile, &model);
	}
}

// Zeros are not written, and a reader decodes only what differs from the chunk before.
static void a_column_may_hold_zeros_for_a_while(void **state)
{
	(void)state;
	enum { ROWS = 4 * SAMPLE_CHUNK_ROWS, FIRST = SAMPLE_CHUNK_ROWS + 7, END = FIRST + 300 };
	scoped(profile) struct profile profile;
	profile_init(&profile);
	vec_push(&profile.threads, (struct thread){""});
	for (uint32_t row = 0; row < ROWS; row++)
		samples_append(mixed_samples(&profile),
			       (struct sample){row, .cpu = row >= FIRST && row < END ? row : 0});
	scoped(sample_reader) struct sample_reader reader = {&profile};
	sample_reader_take(&reader, mixed_samples(&profile));
	uint32_t row = 0;
	for (struct sample sample; sample_reader_next(&reader, &sample); row++) {
		assert_int_equal(sample.time_ns, row);
		assert_int_equal(sample.cpu, row >= FIRST && row < END ? row : 0);
	}
	assert_int_equal(row, ROWS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_in_any_order_get_their_tasks_and_lose_their_pauses),
		cmocka_unit_test(a_column_may_hold_zeros_for_a_while),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
