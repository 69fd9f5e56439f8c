// Counts the rounds that a collector makes beside made-up targets.
#include "base/clock.h"
#include "collect/record/pace.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { IDLE = 10, RELAXED = 30, BRISK = 100 }; // rounds a second

struct run {
	struct pace pace;
	struct pace_signs signs;
	int64_t now_ns;
};

static struct run started(void)
{
	return (struct run){.signs.resumed_ns = NS_PER_SECOND, .now_ns = NS_PER_SECOND};
}

static int rounds_in_next_second(struct run *run, bool is_busy)
{
	int rounds = 0;
	for (int64_t end_ns = run->now_ns + NS_PER_SECOND - NS_PER_US; run->now_ns < end_ns;
	     rounds++) {
		if (is_busy)
			run->signs.active_ns = run->now_ns;
		run->now_ns += pace_next_round_ns(&run->pace, run->signs, run->now_ns);
	}
	return rounds;
}

static void test_the_pace_follows_the_target(void **state)
{
	(void)state;
	struct run run = started();
	assert_in_range(rounds_in_next_second(&run, true), 2 * RELAXED, BRISK);
	assert_int_equal(rounds_in_next_second(&run, true), RELAXED);
	rounds_in_next_second(&run, false);
	assert_int_equal(rounds_in_next_second(&run, false), IDLE);
	assert_true(run.pace.is_idle);
	assert_int_equal(rounds_in_next_second(&run, true), RELAXED);
	assert_false(run.pace.is_idle);
	run.signs.reads_live = true;
	assert_int_equal(rounds_in_next_second(&run, true), BRISK);
}

static void test_what_came_late_quickens_it_for_a_while(void **state)
{
	(void)state;
	struct run run = started();
	rounds_in_next_second(&run, true);
	run.signs.deep_samples++;
	assert_in_range(rounds_in_next_second(&run, true), RELAXED + 1, RELAXED + BRISK / 10);
	run.signs.deep_samples += 10;
	assert_int_equal(rounds_in_next_second(&run, true), BRISK);
	assert_int_equal(rounds_in_next_second(&run, true), RELAXED);
	run.signs.missed_files += 1000;
	for (int second = 0; second < 60; second++)
		assert_int_equal(rounds_in_next_second(&run, false), BRISK);
	assert_int_equal(rounds_in_next_second(&run, false), IDLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_pace_follows_the_target),
		cmocka_unit_test(test_what_came_late_quickens_it_for_a_while),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
