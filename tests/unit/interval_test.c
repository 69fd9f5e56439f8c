// What timers with the drawn intervals find in a program that is exactly periodic.
#include "base/clock.h"
#include "collect/session/interval.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_draw_fits_a_round_period),
		cmocka_unit_test(test_few_draws_fit_any_other_period),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
