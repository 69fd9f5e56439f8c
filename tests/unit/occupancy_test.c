// Made-up samples, and the concurrency that is estimated from them.
#include "base/cleanup.h"
#include "collect/record/occupancy.h"
#include "collected.h"

#include <setjmp.h>

#include <cmocka.h>

#define MS NS_PER_MS
#define START_NS NS_PER_SECOND
#define WINDOW_NS (100 * MS)

static struct collected out;
static struct schedule schedule;
static struct sample_queue queue;

static int begin(void **state)
{
	(void)state;
	schedule = (struct schedule){sink_into(&out)};
	queue = (struct sample_queue){0};
	schedule_set_active(&schedule, true, START_NS);
	schedule_begin_estimates(&schedule, START_NS);
	return 0;
}

static int end(void **state)
{
	(void)state;
	vec_deinit(&out);
	schedule_deinit(&schedule);
	sample_queue_deinit(&queue);
	return 0;
}

// A thread runs between these milliseconds of the window; its timer fires this early in each.
static void run(uint32_t thread, int from_ms, int to_ms, int64_t early_ns)
{
	for (int ms = from_ms + 1; ms <= to_ms; ms++) {
		struct trace_sample sample = {(uint64_t)(START_NS + ms * MS - early_ns), MS,
					      thread};
		sample_queue_push(&queue, (struct queued_sample){sample, 1});
	}
}

static void estimate(int64_t unplaced_ns, uint32_t most_threads)
{
	occupancy_estimate(
		&schedule, &queue,
		(struct occupancy_window){START_NS + WINDOW_NS, MS, unplaced_ns, most_threads});
	schedule_close_window(&schedule, START_NS + WINDOW_NS);
}

static int64_t ms_with(uint32_t threads)
{
	uint64_t ns = 0;
	vec_for_each(record, &out)
		ns += record->concurrency.threads == threads ? record->concurrency.length_ns : 0;
	return ((int64_t)ns + MS / 2) / MS;
}

static size_t samples_with(uint32_t threads)
{
	size_t count = 0;
	vec_for_each(entry, &queue.waiting)
		count += entry->sample.concurrency == threads;
	return count;
}

static void test_timers_out_of_phase_give_a_steady_count(void **state)
{
	(void)state;
	run(1, 0, 100, MS / 10);
	run(2, 0, 100, MS * 7 / 10);
	estimate(0, 8);
	assert_int_equal(ms_with(2), 100);
	assert_int_equal(samples_with(2), 200);
}

static void test_serial_parallel_and_idle_phases_are_told_apart(void **state)
{
	(void)state;
	run(1, 0, 70, 0);
	run(2, 40, 70, 0);
	run(3, 40, 70, 0);
	estimate(0, 8);
	assert_int_equal(ms_with(0), 30);
	assert_int_equal(ms_with(1), 40);
	assert_int_equal(ms_with(3), 30);
	assert_int_equal(samples_with(1), 40);
	assert_int_equal(samples_with(3), 90);
}

static void test_unsampled_time_fills_the_gaps_first(void **state)
{
	(void)state;
	run(1, 0, 20, 0);
	run(1, 60, 100, 0);
	estimate(40 * MS, 8);
	assert_int_equal(ms_with(1), 100);
}

static void test_ready_threads_count_beside_the_running_one(void **state)
{
	(void)state;
	run(1, 0, 100, 0);
	estimate(325 * MS, 8);
	assert_int_equal(ms_with(4), 75);
	assert_int_equal(ms_with(5), 25);
	assert_int_equal(samples_with(4), 100);
}

static void test_no_more_can_run_than_exist(void **state)
{
	(void)state;
	run(1, 0, 100, 0);
	estimate(60 * MS, 1);
	assert_int_equal(ms_with(1), 100);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
	const struct CMUnitTest tests[] = {
		TEST(test_timers_out_of_phase_give_a_steady_count),
		TEST(test_serial_parallel_and_idle_phases_are_told_apart),
		TEST(test_unsampled_time_fills_the_gaps_first),
		TEST(test_ready_threads_count_beside_the_running_one),
		TEST(test_no_more_can_run_than_exist),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
