// Readings of a parent's account, and what its ended children get of them.
#include "base/cleanup.h"
#include "base/clock.h"
#include "collect/record/reaping.h"

#include <setjmp.h>

#include <cmocka.h>

#define MS NS_PER_MS

static int64_t now_ns;

static void end_child(struct reaping *r, int booked_ms, int most_ms, int claim_ms)
{
	vec_push(&r->ended,
		 (struct reaped_process){1, ++now_ns, booked_ms * MS, most_ms * MS, claim_ms * MS});
}

static struct children_reading reading_of(int ms)
{
	return (struct children_reading){ms * MS, ms ? 20 * MS : 0, ++now_ns};
}

// Returns the milliseconds that were shared out.
static int64_t book(struct reaping *r, struct children_reading reading)
{
	size_t done = reaping_share(r, reading);
	int64_t sum_ns = 0;
	for (size_t i = 0; i < done; i++)
		sum_ns += r->ended.items[i].share_ns;
	vec_drop_front(&r->ended, done);
	return (sum_ns + MS / 2) / MS;
}

static int64_t read_ms(struct reaping *r, int ms)
{
	return book(r, reading_of(ms));
}

static void test_what_is_not_booked_is_shared_by_the_claims(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	end_child(&r, 10, 50, 30);
	end_child(&r, 0, 50, 10);
	assert_int_equal(reaping_share(&r, reading_of(50)), 2);
	assert_int_equal(r.ended.items[0].share_ns, 30 * MS);
	assert_int_equal(r.ended.items[1].share_ns, 10 * MS);
}

static void test_children_from_before_are_left_out_with_all_that_was_rounded_off(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	reaping_restart(&r, reading_of(5000));
	end_child(&r, 0, 100, 1);
	assert_int_equal(read_ms(&r, 5060), 40);
}

static void test_a_child_that_is_reaped_late_still_gets_its_time(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	end_child(&r, 0, 100, 1);
	assert_int_equal(read_ms(&r, 0), 0);
	assert_int_equal(read_ms(&r, 70), 70);
}

static void test_a_strangers_time_is_not_given_to_a_target(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	end_child(&r, 0, 3, 1);
	assert_int_equal(read_ms(&r, 9000), 3);
	end_child(&r, 0, 100, 1);
	assert_int_equal(read_ms(&r, 9010), 10);
}

static void test_a_child_that_ends_after_a_reading_waits_for_the_next(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	end_child(&r, 10, 100, 1);
	struct children_reading reading = reading_of(40);
	end_child(&r, 9000, 100, 1);
	assert_int_equal(book(&r, reading), 30);
	assert_int_equal(read_ms(&r, 9045), 5);
}

static void test_a_long_zombie_is_not_counted_twice(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	end_child(&r, 9000, 1, 1);
	assert_int_equal(read_ms(&r, 0) + read_ms(&r, 0), 0);
	assert_int_equal(r.ended.count, 0);
	end_child(&r, 0, 100, 1);
	assert_int_equal(read_ms(&r, 9020), 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_is_not_booked_is_shared_by_the_claims),
		cmocka_unit_test(
			test_children_from_before_are_left_out_with_all_that_was_rounded_off),
		cmocka_unit_test(test_a_child_that_is_reaped_late_still_gets_its_time),
		cmocka_unit_test(test_a_strangers_time_is_not_given_to_a_target),
		cmocka_unit_test(test_a_child_that_ends_after_a_reading_waits_for_the_next),
		cmocka_unit_test(test_a_long_zombie_is_not_counted_twice),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
