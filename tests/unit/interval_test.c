// What timers with the drawn intervals find in a program that is exactly periodic.
#include "base/clock.h"
#include "collect/sampler/interval.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { SAMPLES = 2000, SEEDS = 300 };

static int64_t drawn_ns(uint64_t run)
{
	return interval_drawn(NS_PER_MS, run * NS_PER_SECOND);
}

// How far the share that samples give to the first 30 % of each period is from that.
static double error_of(int64_t interval_ns, int64_t period_ns)
{
	int hits = 0;
	for (int64_t i = 1; i <= SAMPLES; i++)
		hits += i * interval_ns % period_ns < period_ns * 3 / 10;
	return fabs((double)hits / SAMPLES - 0.3);
}

static void test_no_draw_fits_a_round_period(void **state)
{
	(void)state;
	static const int64_t periods_us[] = {100, 250, 500, 1000, 2000, 4000, 10000, 20000};
	for (uint64_t run = 0; run < SEEDS; run++) {
		for (size_t i = 0; i < sizeof(periods_us) / sizeof(*periods_us); i++)
			assert_true(error_of(drawn_ns(run), periods_us[i] * NS_PER_US) < 0.01);
	}
}

// The worst that a program can do is to have the period of some earlier draw.
static void test_few_draws_fit_any_other_period(void **state)
{
	(void)state;
	for (uint64_t earlier = SEEDS; earlier < SEEDS + 20; earlier++) {
		int64_t period_ns = drawn_ns(earlier);
		assert_true(error_of(period_ns, period_ns) > 0.25);
		int fits = 0;
		for (uint64_t run = 0; run < SEEDS; run++)
			fits += error_of(drawn_ns(run), period_ns) > 0.03;
		assert_in_range(fits, 0, SEEDS / 10);
	}
}

static void test_cpus_keep_time_neither_with_each_other_nor_with_a_round_period(void **state)
{
	(void)state;
	enum { CPUS = 4, ROUNDS = 20000, DELAY_NS = 30 * NS_PER_US, NEAR_NS = 50 * NS_PER_US };
	for (uint64_t run = 0; run < SEEDS; run++) {
		int64_t drawn = drawn_ns(run), last_ns = 0;
		unsigned turn = 0;
		for (int cpu = 0; cpu < CPUS; cpu++) {
			int64_t own_ns = interval_of_next_cpu(NS_PER_MS, drawn, &turn);
			assert_in_range(own_ns, drawn - drawn / 400 - 1, drawn + drawn / 400 + 1);
			assert_true(error_of(own_ns, NS_PER_MS) < 0.01);
			// Each timer is started just after the last. By chance, 5 % stay so near.
			int near = 0;
			for (int64_t i = 0; i < ROUNDS && cpu; i++)
				near += (DELAY_NS + i * own_ns) % last_ns < NEAR_NS;
			assert_in_range(near, 0, ROUNDS * 7 / 100);
			last_ns = own_ns;
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_draw_fits_a_round_period),
		cmocka_unit_test(test_few_draws_fit_any_other_period),
		cmocka_unit_test(
			test_cpus_keep_time_neither_with_each_other_nor_with_a_round_period),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
