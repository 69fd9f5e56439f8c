// A made-up machine runs threads, and reports to the ledger as the perf_event sampler would.
#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/record/ledger.h"
#include "collected.h"
#include "seeded.h"

#include <setjmp.h>

#include <cmocka.h>

#define MS NS_PER_MS
#define START_NS NS_PER_SECOND
#define STEP_NS (MS / 10)
#define INTERVAL_NS MS
enum { THREADS = 4, PID = 7, FIRST_STACK = 100, SLACK_INTERVALS = 3, SEEDS = 200 };

static struct machine {
	int64_t now_ns;
	int64_t clock_ns; // of its one process
	bool is_reused;
	int clock_percent; // of a thread's time on a CPU: a hypervisor takes, the scheduler adds
	bool gives_samples;
	uint32_t stack; // of the next samples
	struct {
		bool is_running, has_ended;
		int64_t timer_ns, unread_ns;
		struct thread_account account;
	} threads[THREADS];

	struct collected out;
	struct schedule schedule;
	struct sample_queue queue;
	struct ledger ledger;
	struct process_account process;
	int64_t settled_ns;
	int64_t active_clock_ns; // what the clock gained outside pauses
} m;

static int64_t now_ns(void)
{
	return m.now_ns;
}

static int64_t read_clock_ns(pid_t pid)
{
	assert_int_equal(pid, PID);
	return m.clock_ns;
}

static bool is_reused(pid_t pid, int64_t known_since_ns)
{
	(void)pid, (void)known_since_ns;
	return m.is_reused;
}

static bool awaits_stack(void *context, const struct queued_sample *entry, int64_t age_ns)
{
	(void)context, (void)entry, (void)age_ns;
	return false;
}

static void keep_stack(void *context, struct queued_sample *entry)
{
	(void)context, (void)entry;
}

static void boot(int64_t earlier_cpu_ns)
{
	vec_deinit(&m.out);
	m = (struct machine){
		START_NS,
		earlier_cpu_ns,
		.clock_percent = 100,
		.gives_samples = true,
		.stack = FIRST_STACK,
		.queue = {sink_into(&m.out), awaits_stack, keep_stack},
		.ledger = {{now_ns, read_clock_ns, is_reused},
			   &m.queue,
			   &m.schedule,
			   INTERVAL_NS,
			   .cpu_count = THREADS,
			   .sees_every_thread = true},
		.settled_ns = START_NS,
	};
	ledger_open_process(&m.ledger, &m.process, PID, !earlier_cpu_ns, m.now_ns);
	for (uint32_t i = 0; i < THREADS; i++) {
		ledger_open_thread(&m.process, &m.threads[i].account, i + 1, m.now_ns);
		m.threads[i].account.state = THREAD_WAITING;
	}
}

static void take_sample(struct thread_account *thread)
{
	ledger_sample(&m.ledger, thread, INTERVAL_NS, m.now_ns);
	struct trace_sample sample = {(uint64_t)m.now_ns, INTERVAL_NS, thread->id, m.stack};
	sample_queue_push(&m.queue, (struct queued_sample){sample, PID});
}

// As the census does.
static void read_threads(void)
{
	for (size_t i = 0; i < THREADS; i++) {
		if (!m.threads[i].has_ended)
			ledger_read_thread(&m.ledger, &m.threads[i].account,
					   m.threads[i].unread_ns);
		m.threads[i].unread_ns = 0;
	}
	m.process.has_fresh_threads = true;
}

static void settle(enum settling settling, bool flushes)
{
	if (m.ledger.lacks_switches)
		read_threads();
	ledger_settle(&m.ledger, &m.process, m.now_ns, settling);
	if (m.ledger.has_cpu_timers && settling == SETTLE_FINAL)
		ledger_book_leftover(&m.ledger, &m.process, INT64_MAX, m.now_ns);
	sample_queue_release(&m.queue, m.now_ns, flushes);
	m.settled_ns = m.now_ns;
}

static void pass_step(void)
{
	m.now_ns += STEP_NS;
	for (size_t i = 0; i < THREADS; i++) {
		int64_t used_ns = m.threads[i].is_running ? STEP_NS * m.clock_percent / 100 : 0;
		m.clock_ns += used_ns;
		if (!used_ns || m.ledger.is_paused)
			continue;
		m.active_clock_ns += used_ns;
		m.threads[i].unread_ns += used_ns;
		m.threads[i].timer_ns += STEP_NS;
		if (m.threads[i].timer_ns % INTERVAL_NS == 0 && m.gives_samples)
			take_sample(&m.threads[i].account);
	}
	if (m.now_ns - m.settled_ns >= SETTLING_PERIOD_NS)
		settle(SETTLE_ROUTINE, false);
}

enum deed { IN, OUT, EXIT, PASS_US, CLOCK_PERCENT, SAMPLES, STACK, MARK, PAUSE, RESUME };

struct step {
	enum deed deed;
	int number; // a thread's index, or what the deed's name says
};

static void act(struct step step)
{
	if (step.deed <= EXIT && m.threads[step.number].has_ended)
		return;
	switch (step.deed) {
	case IN:
	case OUT:
		if (m.threads[step.number].is_running != (step.deed == IN) &&
		    !m.ledger.lacks_switches)
			ledger_switch(&m.ledger, &m.threads[step.number].account, step.deed == IN,
				      m.now_ns);
		m.threads[step.number].is_running = step.deed == IN;
		break;
	case EXIT:
		ledger_close_thread(&m.ledger, &m.threads[step.number].account, m.now_ns);
		m.threads[step.number].is_running = false;
		m.threads[step.number].has_ended = true;
		break;
	case PASS_US:
		for (int64_t i = 0; i < step.number * NS_PER_US / STEP_NS; i++)
			pass_step();
		break;
	case CLOCK_PERCENT:
		m.clock_percent = step.number;
		break;
	case SAMPLES:
		m.gives_samples = step.number;
		break;
	case STACK:
		m.stack = (uint32_t)step.number;
		break;
	case MARK:
		settle(SETTLE_ROUTINE, true);
		break;
	case PAUSE:
		settle(SETTLE_FINAL, true);
		m.ledger.is_paused = true;
		break;
	case RESUME:
		if (!m.ledger.is_paused)
			break;
		ledger_skip_pause(&m.ledger, &m.process);
		m.ledger.is_paused = false;
		m.ledger.active_since_ns = m.now_ns;
		break;
	}
}

static void shut_down(void)
{
	for (int i = 0; i < THREADS; i++)
		act((struct step){EXIT, i});
	ledger_close_process(&m.ledger, &m.process, m.now_ns);
	sample_queue_release(&m.queue, m.now_ns, true);
	sample_queue_deinit(&m.queue);
}

static void play(const struct step *steps, size_t count)
{
	for (size_t i = 0; i < count; i++)
		act(steps[i]);
}
#define PLAY(...) play((struct step[]){__VA_ARGS__}, COUNT_OF(((struct step[]){__VA_ARGS__})))

// 0 stands for any.
static int64_t written_ns(uint32_t thread, uint32_t stack)
{
	int64_t sum_ns = 0;
	vec_for_each(record, &m.out) {
		const struct trace_sample *sample = &record->sample;
		if ((!thread || sample->thread == thread) && (!stack || sample->stack == stack))
			sum_ns += (int64_t)sample->weight_ns;
	}
	return sum_ns;
}

static void test_the_time_after_the_last_sample_goes_to_its_stack(void **state)
{
	(void)state;
	boot(0);
	PLAY({IN, 0}, {PASS_US, 2500}, {OUT, 0}, {PASS_US, 9000}, {STACK, 101}, {IN, 0},
	     {PASS_US, 900});
	shut_down();
	assert_int_equal(written_ns(0, FIRST_STACK), 2 * MS);
	assert_int_equal(written_ns(0, 101), 1400 * NS_PER_US);
	assert_int_equal(written_ns(0, 0), 3400 * NS_PER_US);
}

static void test_a_thread_without_a_sample_keeps_its_time(void **state)
{
	(void)state;
	boot(0);
	PLAY({IN, 2}, {PASS_US, 700});
	shut_down();
	assert_int_equal(written_ns(3, STACK_SHORT_NOT_SAMPLED), 700 * NS_PER_US);
	assert_int_equal(m.out.count, 1);
}

static void test_unsampled_time_goes_to_its_thread_and_to_no_function(void **state)
{
	(void)state;
	for (int is_losing = 0; is_losing <= 1; is_losing++) {
		boot(0);
		m.ledger.is_losing = is_losing;
		PLAY({IN, 1}, {PASS_US, 10000}, {SAMPLES, false}, {PASS_US, 250000},
		     {SAMPLES, true}, {PASS_US, 10000});
		// It is booked as it passes, so that time filters find it.
		assert_true(m.ledger.booked_ns >= 199 * MS);
		shut_down();
		uint32_t why = is_losing ? STACK_LOST_NOT_SAMPLED : STACK_KERNEL_NOT_SAMPLED;
		assert_int_equal(written_ns(2, why), 250 * MS);
		assert_int_equal(written_ns(2, FIRST_STACK), 20 * MS);
		assert_int_equal(written_ns(0, 0), 270 * MS);
	}
}

static void test_time_that_only_the_clock_has_goes_to_the_main_thread(void **state)
{
	(void)state;
	boot(0);
	PLAY({CLOCK_PERCENT, 110}, {IN, 1}, {PASS_US, 250000});
	shut_down();
	assert_int_equal(written_ns(2, FIRST_STACK), 250 * MS);
	assert_int_equal(written_ns(1, STACK_KERNEL_NOT_SAMPLED), 25 * MS);
}

// Each sample's share is rounded down to a nanosecond.
static void assert_nearly(int64_t ns, int64_t expected_ns)
{
	assert_in_range(ns, expected_ns - NS_PER_US, expected_ns + NS_PER_US);
}

static void test_stolen_time_comes_off_the_samples_of_its_own_period(void **state)
{
	(void)state;
	boot(0);
	PLAY({IN, 0}, {PASS_US, 100000}, {STACK, 101}, {CLOCK_PERCENT, 75}, {PASS_US, 300000},
	     {STACK, 102}, {CLOCK_PERCENT, 100}, {PASS_US, 100000});
	shut_down();
	// The sample at the edge of the period gives its share too.
	assert_in_range(written_ns(0, FIRST_STACK), 100 * MS - INTERVAL_NS / 4, 100 * MS);
	assert_in_range(written_ns(0, 101), 225 * MS, 225 * MS + INTERVAL_NS / 4 + NS_PER_US);
	assert_int_equal(written_ns(0, 102), 100 * MS);
	assert_nearly(written_ns(0, 0), 425 * MS);
}

static void test_each_mark_gives_back_its_own_stolen_time(void **state)
{
	(void)state;
	boot(0);
	PLAY({CLOCK_PERCENT, 75}, {IN, 0}, {PASS_US, 40000}, {MARK}, {STACK, 101},
	     {PASS_US, 320000}, {MARK}, {STACK, 102}, {PASS_US, 40000});
	shut_down();
	assert_nearly(written_ns(0, FIRST_STACK), 30 * MS);
	assert_nearly(written_ns(0, 101), 240 * MS);
	assert_nearly(written_ns(0, 102), 30 * MS);
}

static void test_time_before_an_attach_and_in_a_pause_is_left_out(void **state)
{
	(void)state;
	boot(5 * NS_PER_SECOND);
	PLAY({IN, 0}, {PASS_US, 10500}, {PAUSE}, {PASS_US, 250000}, {RESUME}, {PASS_US, 20000});
	shut_down();
	assert_int_equal(written_ns(1, 0), 30500 * NS_PER_US);
	assert_int_equal(written_ns(0, 0), 30500 * NS_PER_US);
}

static void test_the_clock_of_a_later_process_with_the_pid_is_not_believed(void **state)
{
	(void)state;
	boot(0);
	PLAY({IN, 0}, {PASS_US, 50000});
	m.clock_ns = 9 * NS_PER_SECOND;
	m.is_reused = true;
	assert_false(ledger_settle(&m.ledger, &m.process, m.now_ns, SETTLE_ROUTINE));
	shut_down();
	assert_int_equal(written_ns(0, 0), 50 * MS);
}

static void test_a_clock_that_lags_by_a_tick_takes_nothing_back(void **state)
{
	(void)state;
	boot(0);
	m.ledger.clock_lag_ns = 10 * MS;
	PLAY({IN, 0}, {PASS_US, 50000});
	m.clock_ns -= 10 * MS;
	PLAY({MARK});
	m.clock_ns += 10 * MS;
	shut_down();
	assert_int_equal(written_ns(0, FIRST_STACK), 50 * MS);
	assert_int_equal(written_ns(0, 0), 50 * MS);
}

static void test_what_ran_after_the_last_record_is_not_yet_missed(void **state)
{
	(void)state;
	boot(0);
	PLAY({IN, 0}, {PASS_US, 50000});
	// The collector is held up between its drain and its reading of the clock.
	m.now_ns += 20 * MS;
	m.clock_ns += 20 * MS;
	ledger_settle(&m.ledger, &m.process, m.now_ns - 20 * MS, SETTLE_ROUTINE);
	assert_int_equal(m.ledger.booked_ns, 50 * MS);
	shut_down();
	assert_int_equal(written_ns(0, 0), 70 * MS);
}

static void test_a_run_between_a_record_and_the_first_reading_of_the_clock_counts(void **state)
{
	(void)state;
	boot(NS_PER_SECOND);
	ledger_switch(&m.ledger, &m.threads[0].account, true, m.now_ns - 700 * NS_PER_US);
	m.threads[0].is_running = true;
	PLAY({PASS_US, 5000}, {PAUSE});
	shut_down();
	assert_int_equal(written_ns(0, 0), 5700 * NS_PER_US);
}

static void test_a_runs_total_adds_only_what_is_missing(void **state)
{
	(void)state;
	boot(0);
	PLAY({IN, 0}, {PASS_US, 5000}, {EXIT, 0});
	ledger_settle_total(&m.ledger, 4 * MS, 1, m.now_ns);
	ledger_settle_total(&m.ledger, 7 * MS, 1, m.now_ns);
	assert_int_equal(m.ledger.booked_ns, 7 * MS);
	shut_down();
	assert_int_equal(written_ns(1, STACK_KERNEL_NOT_SAMPLED), 2 * MS);
}

// The signal sampler takes its times from the target, which may have overwritten them.
static void test_a_gap_at_time_zero_moves_no_later_sample(void **state)
{
	(void)state;
	boot(0);
	ledger_book_gap(&m.ledger, &m.threads[0].account, STACK_LOST_NOT_SAMPLED, MS, 0);
	PLAY({MARK, 0}, {IN, 1}, {PASS_US, 5000});
	shut_down();
	assert_true(m.out.count > 1);
	vec_for_each(record, &m.out)
		assert_in_range(record->sample.time_ns, 0, m.now_ns);
}

static void test_without_switches_kernel_time_still_goes_to_its_thread(void **state)
{
	(void)state;
	boot(0);
	m.ledger.lacks_switches = true;
	PLAY({IN, 1}, {PASS_US, 50000}, {OUT, 1}, {IN, 2}, {SAMPLES, false}, {PASS_US, 250000});
	assert_int_equal(m.ledger.booked_ns, 299 * MS);
	PLAY({PAUSE});
	shut_down();
	assert_int_equal(written_ns(2, 0), 50 * MS);
	assert_in_range(written_ns(3, STACK_KERNEL_NOT_SAMPLED), 249 * MS, 250 * MS);
	assert_int_equal(written_ns(0, 0), 300 * MS);
}

static void test_without_switches_an_ended_threads_time_comes_from_the_clock(void **state)
{
	(void)state;
	boot(0);
	m.ledger.lacks_switches = true;
	PLAY({IN, 1}, {SAMPLES, false}, {PASS_US, 30000}, {EXIT, 1}, {PASS_US, 70000});
	shut_down();
	assert_int_equal(written_ns(1, STACK_SHORT_NOT_SAMPLED), 30 * MS);
	assert_int_equal(written_ns(0, 0), 30 * MS);
}

static void test_without_switches_an_ended_thread_gets_a_likely_tail(void **state)
{
	(void)state;
	boot(0);
	m.ledger.lacks_switches = true;
	PLAY({IN, 1}, {PASS_US, 10700}, {OUT, 1}, {IN, 2}, {PASS_US, 1200}, {OUT, 2}, {IN, 3},
	     {PASS_US, 1900}, {EXIT, 1}, {EXIT, 2}, {EXIT, 3});
	shut_down();
	assert_int_equal(written_ns(2, FIRST_STACK), 10500 * NS_PER_US);
	assert_int_equal(written_ns(3, FIRST_STACK), MS);
	assert_int_equal(written_ns(4, FIRST_STACK), 1900 * NS_PER_US);
	assert_int_equal(written_ns(0, 0), 13800 * NS_PER_US);
}

static void test_a_last_settling_that_comes_late_books_all_up_to_its_time(void **state)
{
	(void)state;
	boot(0);
	m.ledger.lacks_switches = true;
	PLAY({IN, 0}, {PASS_US, 20000}, {SAMPLES, false}, {PASS_US, 30000});
	ledger_read_ahead(&m.ledger, &m.process);
	int64_t pause_ns = m.now_ns;
	PLAY({PASS_US, 25000});
	ledger_settle(&m.ledger, &m.process, pause_ns, SETTLE_FINAL);
	m.ledger.is_paused = true;
	shut_down();
	assert_int_equal(written_ns(0, 0), 50 * MS);
}

static void test_samples_of_cpu_timers_are_scaled_both_ways(void **state)
{
	(void)state;
	boot(0);
	m.ledger.lacks_switches = m.ledger.has_cpu_timers = true;
	PLAY({CLOCK_PERCENT, 120});
	for (int burst = 0; burst < 50; burst++)
		PLAY({IN, 0}, {PASS_US, 1000}, {OUT, 0}, {PASS_US, 1000});
	PLAY({IN, 0}, {STACK, 101}, {CLOCK_PERCENT, 80}, {PASS_US, 100000});
	shut_down();
	assert_nearly(written_ns(0, FIRST_STACK), 60 * MS);
	assert_nearly(written_ns(0, 101), 80 * MS);
	assert_nearly(written_ns(0, 0), 140 * MS);
	assert_int_equal(m.ledger.scaled_ns, 30 * MS);
}

// Each period alone lacks no more than chance explains.
static void test_what_cpu_timers_miss_in_every_period_goes_to_no_function(void **state)
{
	(void)state;
	enum { BURSTS = 10000, CHANCE_INTERVALS = SLACK_INTERVALS + 3 * 100 };
	boot(0);
	m.ledger.lacks_switches = m.ledger.has_cpu_timers = true;
	PLAY({CLOCK_PERCENT, 120});
	for (int burst = 0; burst < BURSTS; burst++)
		PLAY({IN, 0}, {PASS_US, 1000}, {OUT, 0}, {PASS_US, 1000});
	shut_down();
	assert_in_range(written_ns(0, FIRST_STACK), BURSTS * MS, (BURSTS + CHANCE_INTERVALS) * MS);
	assert_in_range(written_ns(0, 0), m.active_clock_ns - MS, m.active_clock_ns + MS);
}

static void test_a_stall_under_cpu_timers_goes_to_no_function(void **state)
{
	(void)state;
	// The process ends within the period, or a pause comes, or it runs on.
	static const struct step endings[] = {{PASS_US, 0}, {PAUSE}, {PASS_US, 300000}};
	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		boot(0);
		m.ledger.lacks_switches = m.ledger.has_cpu_timers = true;
		PLAY({IN, 0}, {PASS_US, 40000}, {STACK, 101}, {SAMPLES, false}, {PASS_US, 10000},
		     {SAMPLES, true}, {PASS_US, 30000}, {STACK, 102}, endings[i]);
		shut_down();
		assert_int_equal(written_ns(0, FIRST_STACK), 40 * MS);
		assert_int_equal(written_ns(0, 101), 30 * MS);
		assert_in_range(written_ns(1, STACK_KERNEL_NOT_SAMPLED), 9 * MS, 10 * MS);
		assert_nearly(written_ns(0, 0), m.active_clock_ns);
	}
}

static void test_what_cpu_timers_lost_is_not_given_to_other_samples(void **state)
{
	(void)state;
	boot(0);
	m.ledger.lacks_switches = m.ledger.has_cpu_timers = m.ledger.is_losing = true;
	PLAY({IN, 0}, {PASS_US, 60000}, {SAMPLES, false}, {PASS_US, 40000});
	shut_down();
	assert_int_equal(written_ns(0, FIRST_STACK), 60 * MS);
	assert_int_equal(written_ns(0, STACK_LOST_NOT_SAMPLED), 40 * MS);
}

static struct step random_step(uint64_t *random, bool steals, bool pauses)
{
	int thread = (int)seeded_below(random, THREADS), dice = (int)seeded_below(random, 100);
	if (dice < 40)
		return (struct step){dice % 2 ? IN : OUT, thread};
	if (dice < 41)
		return (struct step){EXIT, thread};
	if (dice < 46)
		return (struct step){CLOCK_PERCENT,
				     (steals ? 70 : 100) + (int)seeded_below(random, 30)};
	if (dice < 51)
		return (struct step){SAMPLES, thread > 0};
	if (dice < 53)
		return (struct step){MARK};
	if (dice < 58 && pauses)
		return (struct step){thread ? RESUME : PAUSE};
	return (struct step){PASS_US, (int)seeded_below(random, thread ? 3000 : 60000)};
}

static void run_at_random(uint64_t seed, bool steals, bool pauses)
{
	uint64_t random = seed;
	boot(seed % 2 ? NS_PER_SECOND : 0);
	m.ledger.sees_kernel = seed % 3;
	for (int i = 0; i < 200; i++)
		act(random_step(&random, steals, pauses));
	shut_down();
	assert_int_equal(written_ns(0, 0), m.ledger.booked_ns);
	uint64_t last_ns = 0;
	vec_for_each(record, &m.out) {
		const struct trace_sample *sample = &record->sample;
		assert_in_range(sample->time_ns, last_ns, m.now_ns);
		last_ns = sample->time_ns;
		// No function gets more than an interval at once, and no placeholder is a function.
		bool is_placeholder = sample->kind == SAMPLE_NOT_SAMPLED;
		assert_in_range(sample->weight_ns, 1, is_placeholder ? INT64_MAX : INTERVAL_NS);
		assert_int_equal(sample->stack == FIRST_STACK, !is_placeholder);
	}
}

static void test_all_the_clocks_time_is_written_once(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		run_at_random(seed, false, false);
		assert_int_equal(written_ns(0, 0), m.active_clock_ns);
	}
}

// Samples may run ahead by the slack: a timer that a pause interrupts fires early after it.
static void test_with_theft_and_pauses_the_total_is_the_clocks_within_the_slack(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		run_at_random(seed, seed % 4 < 3, seed % 4 > 0);
		assert_in_range(written_ns(0, 0), m.active_clock_ns,
				m.active_clock_ns + SLACK_INTERVALS * INTERVAL_NS);
	}
}

static void test_without_switches_the_total_is_the_clocks_within_the_slack(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		uint64_t random = seed;
		boot(seed % 3 ? NS_PER_SECOND : 0);
		m.ledger.lacks_switches = true;
		m.ledger.has_cpu_timers = seed % 2;
		for (int i = 0; i < 200; i++)
			act(random_step(&random, seed % 4 < 2, true));
		PLAY({RESUME});
		shut_down();
		assert_in_range(written_ns(0, 0), m.ledger.booked_ns - 10 * NS_PER_US,
				m.ledger.booked_ns + 10 * NS_PER_US);
		assert_in_range(m.ledger.booked_ns, m.active_clock_ns,
				m.active_clock_ns + SLACK_INTERVALS * INTERVAL_NS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_time_after_the_last_sample_goes_to_its_stack),
		cmocka_unit_test(test_a_thread_without_a_sample_keeps_its_time),
		cmocka_unit_test(test_unsampled_time_goes_to_its_thread_and_to_no_function),
		cmocka_unit_test(test_time_that_only_the_clock_has_goes_to_the_main_thread),
		cmocka_unit_test(test_stolen_time_comes_off_the_samples_of_its_own_period),
		cmocka_unit_test(test_each_mark_gives_back_its_own_stolen_time),
		cmocka_unit_test(test_time_before_an_attach_and_in_a_pause_is_left_out),
		cmocka_unit_test(test_the_clock_of_a_later_process_with_the_pid_is_not_believed),
		cmocka_unit_test(test_a_clock_that_lags_by_a_tick_takes_nothing_back),
		cmocka_unit_test(test_what_ran_after_the_last_record_is_not_yet_missed),
		cmocka_unit_test(
			test_a_run_between_a_record_and_the_first_reading_of_the_clock_counts),
		cmocka_unit_test(test_a_runs_total_adds_only_what_is_missing),
		cmocka_unit_test(test_a_gap_at_time_zero_moves_no_later_sample),
		cmocka_unit_test(test_without_switches_kernel_time_still_goes_to_its_thread),
		cmocka_unit_test(test_without_switches_an_ended_threads_time_comes_from_the_clock),
		cmocka_unit_test(test_without_switches_an_ended_thread_gets_a_likely_tail),
		cmocka_unit_test(test_a_last_settling_that_comes_late_books_all_up_to_its_time),
		cmocka_unit_test(test_samples_of_cpu_timers_are_scaled_both_ways),
		cmocka_unit_test(test_what_cpu_timers_miss_in_every_period_goes_to_no_function),
		cmocka_unit_test(test_a_stall_under_cpu_timers_goes_to_no_function),
		cmocka_unit_test(test_what_cpu_timers_lost_is_not_given_to_other_samples),
		cmocka_unit_test(test_without_switches_the_total_is_the_clocks_within_the_slack),
		cmocka_unit_test(test_all_the_clocks_time_is_written_once),
		cmocka_unit_test(
			test_with_theft_and_pauses_the_total_is_the_clocks_within_the_slack),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
