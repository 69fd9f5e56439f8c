// From the changes of threads' states to the counts of those that could run, and to their waits.
#include "analysis/waits/collect/off_cpu.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "collected.h"
#include "seeded.h"

#include <setjmp.h>

#include <cmocka.h>

enum { THREADS = 5, START_NS = 100, SEEDS = 200 };

struct rig {
	struct collected out;
	struct schedule schedule;
	struct off_cpu threads[THREADS];
};

static void rig_init(struct rig *rig)
{
	*rig = (struct rig){.schedule = {sink_into(&rig->out)}};
	for (uint32_t i = 0; i < THREADS; i++)
		rig->threads[i] = (struct off_cpu){i, START_NS};
	schedule_set_active(&rig->schedule, true, START_NS);
}

static void rig_deinit(struct rig *rig)
{
	schedule_deinit(&rig->schedule);
	vec_deinit(&rig->out);
}

static void see(struct rig *rig, size_t thread, struct sighting sighting)
{
	schedule_change(&rig->schedule, rig->threads[thread].state, sighting.state,
			sighting.time_ns);
	off_cpu_see(&rig->schedule, &rig->threads[thread], &sighting);
}

static void flush(struct rig *rig, int64_t now_ns)
{
	for (size_t i = 0; i < THREADS; i++)
		off_cpu_cut(&rig->schedule, &rig->threads[i], now_ns);
	schedule_close_window(&rig->schedule, now_ns);
}

static void assert_episodes(const struct rig *rig, const struct trace_episode *expected,
			    size_t count)
{
	assert_int_equal(rig->out.count, count);
	for (size_t i = 0; i < count; i++) {
		const struct trace_episode *episode = &rig->out.items[i].episode;
		assert_int_equal(episode->time_ns, expected[i].time_ns);
		assert_int_equal(episode->length_ns, expected[i].length_ns);
		assert_int_equal(episode->type, expected[i].type);
		assert_int_equal(episode->flags, expected[i].flags);
		assert_int_equal(episode->stack, expected[i].stack);
		assert_int_equal(episode->object, expected[i].object);
	}
}
#define ASSERT_EPISODES(rig, ...)                                                                  \
	assert_episodes(rig, (struct trace_episode[]){__VA_ARGS__},                                \
			COUNT_OF(((struct trace_episode[]){__VA_ARGS__})))

static void test_a_long_wait_comes_in_pieces_and_counts_once(void **state)
{
	(void)state;
	scoped(rig) struct rig rig;
	rig_init(&rig);
	see(&rig, 0, (struct sighting){RUN_RUNNING, 100});
	rig.threads[0].place = (struct wait_place){20, 3};
	see(&rig, 0, (struct sighting){RUN_BLOCKED, 200});
	off_cpu_cut(&rig.schedule, &rig.threads[0], 500);
	see(&rig, 0, (struct sighting){RUN_RUNNING, 600, .cpu = 1});
	see(&rig, 0, (struct sighting){RUN_PREEMPTED, 700, .cpu = 1});
	see(&rig, 0, (struct sighting){RUN_RUNNING, 750, .cpu = 1});
	see(&rig, 0, (struct sighting){RUN_BLOCKED, 800, .cpu = 1});
	off_cpu_cut(&rig.schedule, &rig.threads[0], 900);
	uint32_t last = EPISODE_CONTINUES | EPISODE_ENDS_RUNNING | EPISODE_MIGRATED;
	ASSERT_EPISODES(&rig, {200, 300, EPISODE_BLOCKED, 0, 0, 20, 3},
			{500, 100, EPISODE_BLOCKED, last, 0, 20, 3},
			{700, 50, EPISODE_PREEMPTED, EPISODE_ENDS_RUNNING},
			{800, 100, EPISODE_BLOCKED});
}

static void test_a_peek_counts_only_if_the_wait_outlasted_it(void **state)
{
	(void)state;
	for (int64_t peeked_ns = 300; peeked_ns <= 301; peeked_ns++) {
		scoped(rig) struct rig rig;
		rig_init(&rig);
		rig.threads[0].place = (struct wait_place){20, 3};
		rig.threads[0].peeked = (struct wait_place){21, 4, .has_whole_stack = true};
		rig.threads[0].peeked_ns = peeked_ns;
		see(&rig, 0, (struct sighting){RUN_RUNNING, 300});
		uint32_t counts = peeked_ns == 300;
		uint32_t flags = EPISODE_ENDS_RUNNING | (counts ? EPISODE_HAS_WHOLE_STACK : 0);
		ASSERT_EPISODES(&rig,
				{100, 200, EPISODE_BLOCKED, flags, 0, 20 + counts, 3 + counts});
	}
}

static void test_only_waits_between_a_question_and_its_answer_are_for_the_collector(void **state)
{
	(void)state;
	scoped(rig) struct rig rig;
	rig_init(&rig);
	rig.threads[0].asked_ns = 150;
	rig.threads[0].answered_ns = 350;
	rig.threads[0].collector_object = 9;
	for (int64_t ns = 100; ns < 600; ns += 150) {
		see(&rig, 0, (struct sighting){RUN_BLOCKED, ns});
		if (ns < 500)
			see(&rig, 0, (struct sighting){RUN_RUNNING, ns + 10});
	}
	ASSERT_EPISODES(&rig, {100, 10, EPISODE_BLOCKED, EPISODE_ENDS_RUNNING},
			{250, 10, EPISODE_BLOCKED, EPISODE_ENDS_RUNNING, .object = 9},
			{400, 10, EPISODE_BLOCKED, EPISODE_ENDS_RUNNING});
}

static void test_time_on_the_run_queue_that_no_look_saw_comes_off_a_wait_once(void **state)
{
	(void)state;
	scoped(rig) struct rig rig;
	rig_init(&rig);
	off_cpu_add_preemption(&rig.schedule, &rig.threads[0], 30, 200);
	see(&rig, 0, (struct sighting){RUN_RUNNING, 200});
	see(&rig, 0, (struct sighting){RUN_BLOCKED, 250});
	see(&rig, 0, (struct sighting){RUN_RUNNING, 400, .ran_ns = 90});
	ASSERT_EPISODES(&rig, {170, 30, EPISODE_PREEMPTED},
			{100, 70, EPISODE_BLOCKED, EPISODE_ENDS_RUNNING},
			{250, 150, EPISODE_BLOCKED, EPISODE_ENDS_RUNNING});
}

static void test_recent_concurrency_is_weighed_by_cpu_time(void **state)
{
	(void)state;
	scoped(rig) struct rig rig;
	rig_init(&rig);
	assert_int_equal(schedule_recent_runnable(&rig.schedule), 1);
	// One thread for 200 ns and four for 100: (200 * 1 + 400 * 4) / 600.
	for (size_t i = 0; i < 4; i++)
		see(&rig, i, (struct sighting){RUN_RUNNING, i ? 300 : 100});
	schedule_close_window(&rig.schedule, 400);
	assert_int_equal(schedule_recent_runnable(&rig.schedule), 3);
}

static void test_a_block_is_never_denied(void **state)
{
	(void)state;
	scoped(rig) struct rig rig;
	rig_init(&rig);
	for (int64_t blocks = 1; blocks <= 2 * REMEMBERED_BLOCKS; blocks++) {
		see(&rig, 0, (struct sighting){RUN_RUNNING, 100 * blocks + 50});
		see(&rig, 0, (struct sighting){RUN_BLOCKED, 100 * blocks + 100});
		for (int64_t ns = 200; ns <= 100 * blocks + 100; ns += 100) {
			bool is_forgotten = ns / 100 - 1 <= blocks - REMEMBERED_BLOCKS;
			assert_true(off_cpu_may_have_blocked(&rig.threads[0], ns, ns));
			assert_int_equal(off_cpu_may_have_blocked(&rig.threads[0], ns + 1, ns + 99),
					 is_forgotten);
		}
	}
}

// Outside pauses.
struct truth {
	int64_t ns_by_state[THREADS][RUN_RUNNING + 1], ns_by_runnable[THREADS + 1];
};

static void pass(const struct rig *rig, struct truth *truth, int64_t length_ns)
{
	size_t runnable = 0;
	for (size_t i = 0; i < THREADS; i++) {
		runnable += rig->threads[i].state != RUN_BLOCKED;
		if (rig->threads[i].state != RUN_RUNNING)
			truth->ns_by_state[i][rig->threads[i].state] += length_ns;
	}
	truth->ns_by_runnable[runnable] += length_ns;
}

static void add_up(const struct collected *records, struct truth *sums)
{
	uint64_t ends_ns[THREADS] = {0};
	vec_for_each(record, records) {
		if (record->kind == TRACE_CONCURRENCY) {
			const struct trace_concurrency *part = &record->concurrency;
			assert_in_range(part->length_ns, 1, part->end_ns - part->begin_ns);
			sums->ns_by_runnable[part->threads] += (int64_t)part->length_ns;
			continue;
		}
		const struct trace_episode *episode = &record->episode;
		assert_true(episode->length_ns && episode->time_ns >= ends_ns[episode->thread]);
		ends_ns[episode->thread] = episode->time_ns + episode->length_ns;
		enum run_state state =
			episode->type == EPISODE_BLOCKED ? RUN_BLOCKED : RUN_PREEMPTED;
		sums->ns_by_state[episode->thread][state] += (int64_t)episode->length_ns;
	}
}

static void test_every_moment_outside_pauses_is_written_once(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		scoped(rig) struct rig rig;
		rig_init(&rig);
		struct truth truth = {0}, written = {0};
		uint64_t random = seed;
		int64_t now_ns = START_NS;
		for (int i = 0; i < 500; i++) {
			int64_t length_ns = (int64_t)seeded_below(&random, 20);
			pass(&rig, &truth, rig.schedule.is_active ? length_ns : 0);
			now_ns += length_ns;
			uint64_t dice = seeded_below(&random, 50);
			if (dice < 3 && rig.schedule.is_active)
				flush(&rig, now_ns);
			if (dice == 0)
				schedule_set_active(&rig.schedule, !rig.schedule.is_active, now_ns);
			see(&rig, seeded_below(&random, THREADS),
			    (struct sighting){(enum run_state)seeded_below(&random, 3), now_ns});
		}
		flush(&rig, now_ns);
		add_up(&rig.out, &written);
		assert_memory_equal(&written, &truth, sizeof(truth));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_long_wait_comes_in_pieces_and_counts_once),
		cmocka_unit_test(test_a_peek_counts_only_if_the_wait_outlasted_it),
		cmocka_unit_test(
			test_only_waits_between_a_question_and_its_answer_are_for_the_collector),
		cmocka_unit_test(test_time_on_the_run_queue_that_no_look_saw_comes_off_a_wait_once),
		cmocka_unit_test(test_recent_concurrency_is_weighed_by_cpu_time),
		cmocka_unit_test(test_a_block_is_never_denied),
		cmocka_unit_test(test_every_moment_outside_pauses_is_written_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
