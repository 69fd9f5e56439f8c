#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/record/sample_queue.h"
#include "collected.h"
#include "seeded.h"

#include <setjmp.h>

#include <cmocka.h>

#define MS NS_PER_MS
enum { PID = 7, OTHER_PID = 8, FIRST_STACK = 100, SEEDS = 200 };

struct rig {
	struct collected out;
	struct sample_queue queue;
	uint64_t slow_time_ns; // of a sample whose stack is not known yet, or 0
	size_t settled;
};

static bool awaits_stack(void *rig, const struct queued_sample *entry, int64_t age_ns)
{
	(void)age_ns;
	return entry->sample.time_ns == ((struct rig *)rig)->slow_time_ns;
}

static void settle_stack(void *rig, struct queued_sample *entry)
{
	entry->sample.stack = FIRST_STACK + (uint32_t)((struct rig *)rig)->settled++;
}

static void rig_init(struct rig *rig)
{
	*rig = (struct rig){.queue = {sink_into(&rig->out), awaits_stack, settle_stack, rig}};
}

static void rig_deinit(struct rig *rig)
{
	sample_queue_deinit(&rig->queue);
	vec_deinit(&rig->out);
}

static void push(struct rig *rig, pid_t pid, uint32_t thread, enum sample_kind kind,
		 uint64_t time_ns, uint64_t weight_ns)
{
	struct trace_sample sample = {time_ns, weight_ns, thread, .kind = kind};
	sample_queue_push(&rig->queue, (struct queued_sample){sample, pid});
}

static const struct trace_sample *written(const struct rig *rig, size_t index)
{
	assert_true(index < rig->out.count);
	return &rig->out.items[index].sample;
}

static void test_a_sample_waits_for_two_settlings(void **state)
{
	(void)state;
	scoped(rig) struct rig rig;
	rig_init(&rig);
	push(&rig, PID, 1, SAMPLE_COMPLETE, MS, MS);
	sample_queue_release(&rig.queue, MS + 2 * SETTLING_PERIOD_NS - 1, false);
	assert_int_equal(rig.out.count, 0);
	sample_queue_release(&rig.queue, MS + 2 * SETTLING_PERIOD_NS, false);
	assert_int_equal(rig.out.count, 1);
}

static void test_an_unsettled_stack_holds_up_later_samples_until_a_flush(void **state)
{
	(void)state;
	scoped(rig) struct rig rig;
	rig_init(&rig);
	for (uint64_t ms = 1; ms <= 3; ms++)
		push(&rig, PID, 1, SAMPLE_COMPLETE, ms * MS, MS);
	rig.slow_time_ns = 2 * MS;
	sample_queue_release(&rig.queue, NS_PER_SECOND, false);
	assert_int_equal(rig.out.count, 1);
	sample_queue_release(&rig.queue, NS_PER_SECOND, true);
	assert_int_equal(rig.out.count, 3);
}

static void test_a_remainder_has_the_stack_of_its_threads_last_sample_of_time(void **state)
{
	(void)state;
	scoped(rig) struct rig rig;
	rig_init(&rig);
	push(&rig, PID, 1, SAMPLE_COMPLETE, 1 * MS, MS);
	push(&rig, PID, 1, SAMPLE_COMPLETE, 5 * MS, MS);
	push(&rig, PID, 2, SAMPLE_COMPLETE, 6 * MS, MS);
	sample_queue_push(&rig.queue, (struct queued_sample){{7 * MS, 1000, 1, .event = 1}});
	// Its time comes from another clock reading, and may lie before that sample's.
	push(&rig, PID, 1, SAMPLE_REMAINDER, 4 * MS, MS / 2);
	sample_queue_end_thread(&rig.queue, 1);
	sample_queue_release(&rig.queue, 0, true);
	assert_int_equal(rig.out.count, 5);
	assert_int_equal(written(&rig, 4)->kind, SAMPLE_REMAINDER);
	assert_int_equal(written(&rig, 4)->stack, written(&rig, 1)->stack);
	assert_int_equal(rig.queue.last_stack_by_thread.count, 1);
}

static void test_placeholders_give_back_before_samples(void **state)
{
	(void)state;
	// Of two samples of 8 ms and a placeholder of 4 ms. Samples keep an eighth.
	static const struct {
		int64_t asked_ms, taken_ms;
		uint64_t sample_ms, placeholder_ms;
	} cases[] = {{1, 1, 8, 3}, {4, 4, 8, 0}, {12, 12, 4, 0}, {100, 18, 1, 0}};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(rig) struct rig rig;
		rig_init(&rig);
		push(&rig, OTHER_PID, 2, SAMPLE_NOT_SAMPLED, 1 * MS, 8 * MS);
		push(&rig, PID, 1, SAMPLE_COMPLETE, 2 * MS, 8 * MS);
		push(&rig, PID, 1, SAMPLE_COMPLETE, 3 * MS, 8 * MS);
		push(&rig, PID, 1, SAMPLE_NOT_SAMPLED, 4 * MS, 4 * MS);
		assert_int_equal(sample_queue_reduce(&rig.queue, PID, cases[i].asked_ms * MS, 0),
				 cases[i].taken_ms * MS);
		sample_queue_release(&rig.queue, 0, true);
		assert_int_equal(written(&rig, 0)->weight_ns, 8 * MS);
		assert_int_equal(written(&rig, 1)->weight_ns, cases[i].sample_ms * MS);
		assert_int_equal(written(&rig, 2)->weight_ns, cases[i].sample_ms * MS);
		assert_int_equal(rig.out.count, cases[i].placeholder_ms ? 4 : 3);
		if (cases[i].placeholder_ms)
			assert_int_equal(written(&rig, 3)->weight_ns, cases[i].placeholder_ms * MS);
	}
}

static void test_earlier_samples_give_back_only_if_later_ones_hold_too_little(void **state)
{
	(void)state;
	for (int64_t asked_ms = 4; asked_ms <= 8; asked_ms += 4) {
		scoped(rig) struct rig rig;
		rig_init(&rig);
		push(&rig, PID, 1, SAMPLE_COMPLETE, 10 * MS, 8 * MS);
		push(&rig, PID, 1, SAMPLE_COMPLETE, 20 * MS, 8 * MS);
		sample_queue_reduce(&rig.queue, PID, asked_ms * MS, 15 * MS);
		sample_queue_release(&rig.queue, 0, true);
		assert_int_equal(written(&rig, 0)->weight_ns, asked_ms == 4 ? 8 * MS : 4 * MS);
		assert_int_equal(written(&rig, 1)->weight_ns, 4 * MS);
	}
}

static void test_a_later_run_writes_only_events(void **state)
{
	(void)state;
	scoped(rig) struct rig rig;
	rig_init(&rig);
	rig.queue.drops_cpu_time = true;
	push(&rig, PID, 1, SAMPLE_COMPLETE, MS, MS);
	sample_queue_push(&rig.queue, (struct queued_sample){{2 * MS, 1000, 1, .event = 3}});
	sample_queue_release(&rig.queue, 0, true);
	assert_int_equal(rig.out.count, 1);
	assert_int_equal(written(&rig, 0)->event, 3);
}

// Each entry is a thread of its own, so that it can be found again.
static void test_any_arrivals_leave_in_order_with_the_weight_that_was_not_taken(void **state)
{
	(void)state;
	enum { ENTRIES = 300 };
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		uint64_t random = seed, times_ns[ENTRIES], now_ns = NS_PER_SECOND;
		bool is_late[ENTRIES];
		int64_t due_ns = 0;
		size_t samples = 0;
		scoped(rig) struct rig rig;
		rig_init(&rig);
		for (uint32_t i = 0; i < ENTRIES; i++) {
			now_ns += seeded_below(&random, 10 * MS);
			times_ns[i] = now_ns - seeded_below(&random, i % 16 ? 20 * MS : 400 * MS);
			is_late[i] = times_ns[i] < rig.queue.written_until_ns;
			bool is_sample = seeded_below(&random, 4);
			uint64_t weight_ns = 1 + seeded_below(&random, MS);
			push(&rig, PID + (pid_t)(i % 2), i,
			     is_sample ? SAMPLE_COMPLETE : SAMPLE_NOT_SAMPLED, times_ns[i],
			     weight_ns);
			samples += is_sample;
			due_ns += (int64_t)weight_ns;
			if (seeded_below(&random, 20) == 0) {
				int64_t asked_ns = 1 + (int64_t)seeded_below(&random, 20 * MS);
				int64_t taken_ns = sample_queue_reduce(&rig.queue, PID, asked_ns,
								       (int64_t)now_ns - 100 * MS);
				assert_in_range(taken_ns, 0, asked_ns);
				due_ns -= taken_ns;
			}
			sample_queue_release(&rig.queue, (int64_t)now_ns, i == ENTRIES - 1);
		}
		uint64_t last_ns = 0;
		vec_for_each(record, &rig.out) {
			const struct trace_sample *sample = &record->sample;
			assert_true(sample->time_ns >= last_ns && sample->weight_ns > 0);
			assert_true(is_late[sample->thread] ||
				    sample->time_ns == times_ns[sample->thread]);
			last_ns = sample->time_ns;
			due_ns -= (int64_t)sample->weight_ns;
		}
		assert_int_equal(due_ns, 0);
		assert_int_equal(rig.settled, samples);
		assert_int_equal(rig.queue.written_samples, samples);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_sample_waits_for_two_settlings),
		cmocka_unit_test(test_an_unsettled_stack_holds_up_later_samples_until_a_flush),
		cmocka_unit_test(test_a_remainder_has_the_stack_of_its_threads_last_sample_of_time),
		cmocka_unit_test(test_placeholders_give_back_before_samples),
		cmocka_unit_test(test_earlier_samples_give_back_only_if_later_ones_hold_too_little),
		cmocka_unit_test(test_a_later_run_writes_only_events),
		cmocka_unit_test(
			test_any_arrivals_leave_in_order_with_the_weight_that_was_not_taken),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
