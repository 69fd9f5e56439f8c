// Readings of a parent's account, and what its ended children get of them.
#include "base/cleanup.h"
#include "base/clock.h"
#include "collect/record/reaping.h"

#include <setjmp.h>

#include <cmocka.h>

#define MS NS_PER_MS

static void end_child(struct reaping *r, int booked_ms, int unclocked_ms, int claim_ms)
{
	r->known_ns += booked_ms * MS;
	vec_push(&r->ended, (struct reaped_process){1, unclocked_ms * MS, claim_ms * MS});
}

// Returns the milliseconds that were shared out.
static int64_t read_ms(struct reaping *r, int ms)
{
	size_t done = reaping_share(r, (struct children_reading){ms * MS, ms ? 20 * MS : 0});
	int64_t sum_ns = 0;
	for (size_t i = 0; i < done; i++)
		sum_ns += r->ended.items[i].share_ns;
	vec_drop_front(&r->ended, done);
	return (sum_ns + MS / 2) / MS;
}

static void test_what_is_not_booked_is_shared_by_the_claims(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	read_ms(&r, 0);
	end_child(&r, 10, 50, 30);
	end_child(&r, 0, 50, 10);
	assert_int_equal(reaping_share(&r, (struct children_reading){50 * MS, 20 * MS}), 2);
	assert_int_equal(r.ended.items[0].share_ns, 30 * MS);
	assert_int_equal(r.ended.items[1].share_ns, 10 * MS);
}

static void test_children_from_before_are_left_out_with_all_that_was_rounded_off(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	assert_int_equal(read_ms(&r, 5000), 0);
	end_child(&r, 0, 100, 1);
	assert_int_equal(read_ms(&r, 5060), 40);
}

static void test_a_child_that_is_reaped_late_still_gets_its_time(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	read_ms(&r, 0);
	end_child(&r, 0, 100, 1);
	assert_int_equal(read_ms(&r, 0), 0);
	assert_int_equal(read_ms(&r, 70), 70);
}

static void test_a_strangers_time_is_not_given_to_a_target(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	read_ms(&r, 0);
	end_child(&r, 0, 3, 1);
	assert_int_equal(read_ms(&r, 9000), 3);
	end_child(&r, 0, 100, 1);
	assert_int_equal(read_ms(&r, 9010), 10);
}

static void test_an_orphan_does_not_hide_later_children(void **state)
{
	(void)state;
	scoped(reaping) struct reaping r = {0};
	read_ms(&r, 0);
	end_child(&r, 9000, 1, 1);
	assert_int_equal(read_ms(&r, 0) + read_ms(&r, 0), 0);
	assert_int_equal(r.ended.count, 0);
	end_child(&r, 0, 100, 1);
	assert_int_equal(read_ms(&r, 50), 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_is_not_booked_is_shared_by_the_claims),
		cmocka_unit_test(
			test_children_from_before_are_left_out_with_all_that_was_rounded_off),
		cmocka_unit_test(test_a_child_that_is_reaped_late_still_gets_its_time),
		cmocka_unit_test(test_a_strangers_time_is_not_given_to_a_target),
		cmocka_unit_test(test_an_orphan_does_not_hide_later_children),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
