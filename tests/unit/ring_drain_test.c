// Draining, on real samples in made-up rings: more threads change nothing, and thinning keeps
// weights.
#include "../../bench/replay.h"
#include "base/file.h"
#include "collect/os/priority.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

enum { SAMPLES = 500, CPUS = 9, RING_BYTES = 256 << 10, COPY_BYTES = 4 << 10, THREADS = 5 };

static struct tape tape;
static pid_t child;

static int compare_texts(const void *a, const void *b)
{
	char first[32], second[32];
	snprintf(first, sizeof(first), "%g", *(const double *)a);
	snprintf(second, sizeof(second), "%g", *(const double *)b);
	return strcmp(first, second);
}

// Some of its stacks are deeper than the copy.
static __attribute__((noinline)) void sort_below(unsigned depth)
{
	double numbers[16];
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		numbers[i] = (double)hash_u64(i + depth);
	if (depth)
		sort_below(depth - 1);
	if (depth % 8 == 0)
		qsort(numbers, COUNT_OF(numbers), sizeof(*numbers), compare_texts);
	__asm__ volatile("" : : "r"(numbers) : "memory");
}

static int tape_child(void **state)
{
	(void)state;
	child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			sort_below(24);
	}
	if (child > 0 && !tape_record(&tape, child, SAMPLES))
		tape_deinit(&tape);
	return child < 0;
}

static int end_child(void **state)
{
	(void)state;
	tape_deinit(&tape);
	kill(child, SIGKILL);
	return waitpid(child, NULL, 0) != child;
}

static void need_tape(void)
{
	if (tape.samples.count)
		return;
	print_message("perf_event is not permitted\n");
	skip();
}

// As the sampler does with a sample.
static void replay_take(void *context, const struct ring_record *record)
{
	struct replay *replay = context;
	struct recorder *r = &replay->recorder;
	struct raw_sample sample;
	if (ring_record_decode(record, &replay->timer, cpu_arch, &sample))
		ring_record_unwind(
			record, &replay->timer, &sample, r,
			tasks_adopt(&r->tasks, record->pid, record->tid, true, record->time_ns));
}

static void replay_round(struct replay *replay)
{
	ring_drain_round(&replay->drain, &replay->timer, replay->now_ns);
	sample_queue_release(&replay->recorder.queue, replay->now_ns, false);
}

struct remapping {
	struct replay replay;
	bool is_shifted;
	size_t walked_early, spoiled, cut;
	int64_t last_ns;
};

// A record of a mapping moves every module by a little, or back.
static void take_or_remap(void *context, const struct ring_record *record)
{
	struct remapping *run = context;
	struct tasks *tasks = &run->replay.recorder.tasks;
	struct live_process *process = tasks_process(tasks, record->pid);
	assert_true(record->time_ns > run->last_ns);
	run->last_ns = record->time_ns;
	if (record->raw.type == PERF_RECORD_MMAP2) {
		run->is_shifted ^= true;
		vec_for_each(mapping, &process->space.mappings)
			mapping->bias += run->is_shifted ? 64 : -64;
		process->space_version = ++tasks->last_space_version;
		return;
	}
	if (record->early) {
		run->walked_early++;
		run->spoiled += record->early->walk.space_version != process->space_version;
		run->cut += record->early->walk.cut != NULL;
	}
	replay_take(context, record);
}

static void write_remapping(struct replay *replay, int cpu)
{
	struct replayed_stamp stamp = {(uint32_t)tape.pid, (uint32_t)tape.pid,
				       (uint64_t)replay->now_ns, 1};
	assert_true(
		replay_write(replay, cpu, PERF_RECORD_MMAP2, &(struct bytes)BYTES_OF(stamp), 1));
}

enum backlog_use { BACKLOG_NEVER, BACKLOG_AT_TIMES, BACKLOG_RESCUED };

static void set_backlogs(struct ring_drain *drain, enum backlog_use use, bool is_open)
{
	vec_for_each(feed, &drain->feeds)
		ring_feed_use_backlog(feed, is_open);
	if (use == BACKLOG_RESCUED && is_open)
		rescuers_call(&drain->rescuers, &drain->layouts,
			      (struct rescue_call){5, 20 * NS_PER_US, true});
	else if (use == BACKLOG_RESCUED)
		rescuers_stand_by(&drain->rescuers, 9); // while those that were called start others
}

// Each round leaves some records for the next.
static void play(struct remapping *run, size_t helpers, enum backlog_use use, bool is_precise,
		 struct buffer *trace)
{
	enum { ROUNDS = 24, PER_ROUND = 250, LATER = 20, STEP_NS = 100 * NS_PER_US };
	struct replay *replay = &run->replay;
	replay_init(replay, &tape, CPUS, RING_BYTES, COPY_BYTES, take_or_remap);
	replay->timer.precise_ip = is_precise;
	crew_resize(&replay->drain.crew, cpu_arch, helpers);
	assert_int_equal(replay->drain.crew.wanted, helpers);
	for (size_t round = 0, n = 1; round < ROUNDS; round++) {
		if (use != BACKLOG_NEVER && round)
			set_backlogs(&replay->drain, use, round % 3);
		for (size_t i = 0; i < PER_ROUND; i++, n++) {
			int cpu = (int)(hash_u64(n) % CPUS);
			replay->now_ns += STEP_NS;
			if (n % 1300 == 0 || n % 1300 == 170)
				write_remapping(replay, cpu);
			else
				assert_true(replay_write_sample(replay, cpu, n % THREADS, n));
		}
		replay->now_ns -= LATER * STEP_NS;
		replay_round(replay);
		assert_int_equal(run->last_ns, replay->now_ns);
		replay->now_ns += LATER * STEP_NS;
	}
	replay_round(replay);
	scoped_fd int fd = replay_finish(replay);
	scoped_free char *path = xasprintf("/proc/self/fd/%d", fd);
	assert_null(read_file(path, SIZE_MAX / 2, trace));
}

static void assert_same_as_on_one_thread(size_t helpers, enum backlog_use use, bool is_precise)
{
	need_tape();
	struct remapping alone = {0}, other = {0};
	scoped(buffer) struct buffer expected = {0}, found = {0};
	play(&alone, 0, BACKLOG_NEVER, is_precise, &expected);
	play(&other, helpers, use, is_precise, &found);
	assert_int_equal(alone.walked_early, 0);
	if (helpers)
		assert_true(other.spoiled && other.walked_early > 2 * other.spoiled &&
			    (other.cut || is_precise));
	assert_int_equal(found.size, expected.size);
	assert_memory_equal(found.data, expected.data, expected.size);
}

static void test_more_threads_write_the_same_trace(void **state)
{
	(void)state;
	assert_same_as_on_one_thread(1, BACKLOG_NEVER, false);
	assert_same_as_on_one_thread(4, BACKLOG_NEVER, false);
	assert_same_as_on_one_thread(2, BACKLOG_NEVER, true);
}

static void test_a_backlog_changes_nothing(void **state)
{
	(void)state;
	assert_same_as_on_one_thread(0, BACKLOG_AT_TIMES, false);
	assert_same_as_on_one_thread(2, BACKLOG_RESCUED, false);
}

// A thread's samples go round so many places, which a choice at even steps would keep time with.
enum { PLACES = 4, THINNED_EACH = 6001 };

struct weighing {
	struct replay replay;
	uint64_t by_thread[THREADS], by_place[PLACES], kept;
	double squares;
};

static void weigh(void *context, const struct ring_record *record)
{
	struct weighing *run = context;
	int64_t number = (record->time_ns - NS_PER_SECOND) / REPLAYED_PERIOD_NS - 1;
	run->by_thread[number % THREADS] += record->weight;
	run->by_place[number / THREADS % PLACES] += record->weight;
	run->squares += (double)record->weight * record->weight;
	run->kept++;
	replay_take(context, record);
}

static void test_thinning_keeps_totals_and_favors_no_place(void **state)
{
	(void)state;
	need_tape();
	struct weighing run = {0};
	struct replay *replay = &run.replay;
	replay_init(replay, &tape, 1, RING_BYTES, COPY_BYTES, weigh);
	replay_round(replay);
	set_backlogs(&replay->drain, BACKLOG_AT_TIMES, true);
	struct ring_feed *feed = &replay->drain.feeds.items[RING_SAMPLES];
	const size_t total = (size_t)THREADS * THINNED_EACH;
	for (size_t n = 0; n < total; n++) {
		replay->now_ns += REPLAYED_PERIOD_NS;
		assert_true(replay_write_sample(replay, 0, n % THREADS, n));
		if (n % 16 == 0)
			ring_backlog_fill(&feed->backlog, &replay->drain.layouts, &feed->copier);
		if (n % 3500 == 3499)
			replay_round(replay);
	}
	replay_round(replay);
	assert_true(run.kept < total * 2 / 3);
	assert_int_equal(replay->recorder.thinned_samples, total - run.kept);
	assert_int_equal(replay->recorder.ledger.booked_ns, total * REPLAYED_PERIOD_NS);
	for (size_t thread = 0; thread < THREADS; thread++)
		assert_int_equal(run.by_thread[thread], THINNED_EACH);
	// By Hoeffding's inequality, chance passes this once in 2 million times.
	double bound = sqrt(run.squares * log(2 * 2e6) / 2) + THREADS;
	for (size_t place = 0; place < PLACES; place++)
		assert_true(fabs((double)run.by_place[place] - (double)total / PLACES) < bound);
	close(replay_finish(replay));
}

static void test_a_second_timer_brings_the_next_round_forward(void **state)
{
	(void)state;
	need_tape();
	struct replay replay;
	struct poll_set set = {0};
	replay_init(&replay, &tape, 1, RING_BYTES, COPY_BYTES, replay_take);
	// Made-up rings cannot be watched, so it would look at them every millisecond.
	replay.drain.epoll_fds[RING_TRACKING] = epoll_create1(EPOLL_CLOEXEC);
	const struct perf_event_attr *timer = &replay.timer;
	int64_t alone_ns = ring_drain_prepare_wait(&replay.drain, timer, NULL, true, &set);
	assert_in_range(alone_ns, 1, RING_BYTES / COPY_BYTES * REPLAYED_PERIOD_NS);
	assert_int_equal(ring_drain_prepare_wait(&replay.drain, timer, timer, true, &set),
			 alone_ns / 2);
	vec_deinit(&set);
	close(replay_finish(&replay));
}

// Kelvin starts a program again while it collects, for events that need several runs.
static void test_a_new_process_has_the_usual_scheduling(void **state)
{
	(void)state;
	struct scheduling {
		uint64_t words[6];
	} usual = {0}, found = {0};
	assert_int_equal(syscall(SYS_sched_getattr, 0, &usual, sizeof(usual), 0), 0);
	priority_raise();
	pid_t pid = fork();
	if (!pid) {
		syscall(SYS_sched_getattr, 0, &found, sizeof(found), 0);
		_exit(memcmp(&found, &usual, sizeof(usual)) != 0);
	}
	int status = -1;
	waitpid(pid, &status, 0);
	priority_restore();
	assert_int_equal(status, 0);
	syscall(SYS_sched_getattr, 0, &found, sizeof(found), 0);
	assert_memory_equal(&found, &usual, sizeof(usual));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_more_threads_write_the_same_trace),
		cmocka_unit_test(test_a_backlog_changes_nothing),
		cmocka_unit_test(test_thinning_keeps_totals_and_favors_no_place),
		cmocka_unit_test(test_a_second_timer_brings_the_next_round_forward),
		cmocka_unit_test(test_a_new_process_has_the_usual_scheduling),
	};
	return cmocka_run_group_tests(tests, tape_child, end_child);
}
