#include "base/cleanup.h"
#include "base/map.h"
#include "collect/record/pause_log.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { STEP_NS = 10, BATCH = 64 };

// A change comes at each step, and the time after it is paused or not by chance.
static bool is_paused_in(int64_t step)
{
	return hash_u64((uint64_t)step + 1) >> 20 & 1;
}

// Each batch is shuffled, as the records of several threads are.
static void add_steps(struct pause_log *log, int64_t first, int64_t count)
{
	for (int64_t i = first; i < first + count; i++) {
		int64_t step = i ^ 21;
		pause_log_add(log, (struct pause_change){step * STEP_NS, is_paused_in(step)});
	}
	log->complete_until_ns = (first + count) * STEP_NS;
}

static void test_each_time_has_the_state_of_the_latest_change(void **state)
{
	(void)state;
	scoped(pause_log) struct pause_log log = {0};
	for (int64_t first = 0; first < 500 * BATCH; first += BATCH) {
		add_steps(&log, first, BATCH);
		for (int64_t step = first; step < first + BATCH; step += 3)
			assert_int_equal(pause_log_covers(&log, step * STEP_NS + 1),
					 is_paused_in(step));
	}
}

static void test_a_flood_is_bounded_and_covers_nothing_that_was_not_paused(void **state)
{
	(void)state;
	scoped(pause_log) struct pause_log log = {0};
	int64_t steps = 1000 * BATCH, covered = 0;
	add_steps(&log, 0, steps);
	assert_true(log.changes.count < (size_t)steps / 4);
	for (int64_t step = 0; step < steps; step++) {
		bool covers = pause_log_covers(&log, step * STEP_NS + 1);
		assert_true(!covers || is_paused_in(step));
		covered += covers;
	}
	assert_true(covered > 0);
}

static void test_a_time_at_which_a_resume_may_be_unread_is_not_covered(void **state)
{
	(void)state;
	scoped(pause_log) struct pause_log log = {.complete_until_ns = 50};
	pause_log_add(&log, (struct pause_change){10, true});
	assert_true(pause_log_covers(&log, 49));
	assert_false(pause_log_covers(&log, 50));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_time_has_the_state_of_the_latest_change),
		cmocka_unit_test(test_a_flood_is_bounded_and_covers_nothing_that_was_not_paused),
		cmocka_unit_test(test_a_time_at_which_a_resume_may_be_unread_is_not_covered),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
