// A made-up thread has frame pointers and no unwind tables. A sample copies its inner frames, and
// the stitcher has to find which function called them.
#include "base/macros.h"
#include "collect/record/stitcher.h"
#include "seeded.h"

#include <setjmp.h>

#include <cmocka.h>

#define MS NS_PER_MS
#define REACH_NS (50 * MS)
enum {
	TID = 7,
	STACK_START = 0x70000,
	FRAME_WORDS = 128,
	COPIED_FRAMES = 8,
	FRAMES = COPIED_FRAMES + 2, // then come the caller and main
	// Return addresses, which are also the numbers of frames and of the stacks above the copy.
	INNER = 0x1000,
	MAIN = 0x2000,
	CALLER_A = 0x3000,
	CALLER_B = 0x3001,
	SEEDS = 100,
};

struct sample {
	int64_t time_ns;
	uint32_t true_caller, caller;
	enum sample_kind kind;
	struct cut_point *point;
};

static struct machine {
	int64_t now_ns, look_ns; // a look at the thread takes that long
	uint64_t stack[FRAMES][FRAME_WORDS];
	bool is_gone;
	size_t looks;

	struct walker walker;
	struct stitcher stitcher;
	VEC(struct sample) samples;
	size_t decided;
} m;

static int64_t now_ns(void)
{
	return m.now_ns;
}

static bool locate(void *context, uint64_t pc, struct unwind_table **table, uint64_t *address)
{
	(void)context;
	*table = NULL;
	*address = pc;
	return pc >= INNER - 1 && pc < STACK_START;
}

// It is asked for the address inside the call.
static uint32_t frame_at(void *context, uint64_t pc)
{
	(void)context;
	return (uint32_t)pc + 1;
}

static const struct code_space code = {1, locate, frame_at};

static struct stack_memory memory_of(size_t frames)
{
	return (struct stack_memory){STACK_START,
				     {(const uint8_t *)m.stack, frames * sizeof(*m.stack)}};
}

static bool look_at(void *context, pid_t tid, struct code_space *space, struct stack_memory *memory)
{
	(void)context, (void)tid;
	m.looks++;
	m.now_ns += m.look_ns;
	*space = code;
	*memory = memory_of(FRAMES);
	return !m.is_gone;
}

static uint32_t stack_of(void *context, const uint32_t *frames, size_t count)
{
	(void)context;
	assert_int_equal(count, 2);
	assert_int_equal(frames[1], MAIN);
	return frames[0];
}

static uint64_t *return_address(size_t frame)
{
	return &m.stack[frame][1];
}

static int clean_up(void **state)
{
	(void)state;
	stitcher_deinit(&m.stitcher);
	walker_deinit(&m.walker);
	vec_deinit(&m.samples);
	return 0;
}

static void boot(void)
{
	clean_up(NULL);
	m = (struct machine){NS_PER_SECOND, .stitcher = {&m.walker, {now_ns, look_at, stack_of}}};
	walker_init(&m.walker, &unwind_x86_64);
	for (size_t i = 0; i + 1 < FRAMES; i++) {
		m.stack[i][0] = STACK_START + (i + 1) * sizeof(*m.stack);
		*return_address(i) = INNER + i;
	}
	*return_address(COPIED_FRAMES) = CALLER_A;
	*return_address(FRAMES - 1) = MAIN;
}

static void sample_thread(pid_t tid)
{
	struct unwind_regs regs = {0};
	regs_set(&regs, unwind_x86_64.pc, INNER);
	regs_set(&regs, unwind_x86_64.sp, STACK_START);
	regs_set(&regs, unwind_x86_64.fp, STACK_START);
	struct walk walk = {0};
	struct stack_memory copy = memory_of(COPIED_FRAMES);
	walk_start(&m.walker, &code, &regs, &walk);
	assert_int_equal(walk_on(&m.walker, &code, &copy, false, &walk), WALK_COPY_ENDED);
	vec_push(&m.samples, (struct sample){m.now_ns, (uint32_t)*return_address(COPIED_FRAMES),
					     .point = stitcher_add(&m.stitcher, tid, &walk)});
	walk_deinit(&walk);
}

static void decide(int64_t least_age_ns)
{
	for (; m.decided < m.samples.count; m.decided++) {
		struct sample *sample = &m.samples.items[m.decided];
		if (m.now_ns - sample->time_ns < least_age_ns)
			return;
		sample->kind = stitcher_decide(&m.stitcher, sample->point, sample->time_ns,
					       &sample->caller);
		assert_int_equal(sample->kind != SAMPLE_STITCHED,
				 sample->caller == STACK_TRUNCATED);
	}
}

// Each deed is a character, and takes a millisecond: s is a sample and r a round of readings; A
// and B change the caller; x has another function take the copy's place and o brings it back; g
// ends the thread; _ waits for longer than a reading speaks for.
static void act(char deed)
{
	m.now_ns += deed == '_' ? REACH_NS + MS : MS;
	if (deed == 's')
		sample_thread(TID);
	else if (deed == 'r')
		stitcher_read(&m.stitcher);
	else if (deed == 'A' || deed == 'B')
		*return_address(COPIED_FRAMES) = deed == 'A' ? CALLER_A : CALLER_B;
	else if (deed == 'x' || deed == 'o')
		*return_address(COPIED_FRAMES - 2) = INNER + (deed == 'x' ? 99 : COPIED_FRAMES - 2);
	m.is_gone |= deed == 'g';
	decide(STITCH_WAIT_NS);
}

// What became of each sample: A or B if stitched, c if cut, u if cut as unstable.
static void assert_outcome(const char *deeds, const char *expected)
{
	boot();
	for (const char *deed = deeds; *deed; deed++)
		act(*deed);
	decide(0);
	char outcome[32] = "";
	for (size_t i = 0; i < m.samples.count; i++) {
		const struct sample *sample = &m.samples.items[i];
		outcome[i] =
			(char)(sample->kind == SAMPLE_STITCHED	 ? 'A' + sample->caller - CALLER_A
			       : sample->kind == SAMPLE_CUT_COPY ? 'c'
								 : 'u');
	}
	assert_string_equal(outcome, expected);
}

static void test_a_sample_takes_the_callers_of_the_readings_around_it(void **state)
{
	(void)state;
	assert_outcome("sr", "A");
	assert_outcome("Bsrsrsr", "BBB");
	assert_outcome("srsrsrsr_Bsr", "AAAAB");
}

static void test_a_sample_between_readings_that_differ_is_cut(void **state)
{
	(void)state;
	assert_outcome("srsrsrsrsBrsr", "AAAAuB");
	assert_outcome("srsrsrsrBsrsr", "AAAAuB");
}

static void test_a_sample_without_evidence_is_cut(void **state)
{
	(void)state;
	assert_outcome("s", "c");
	assert_outcome("sgr", "c");
	assert_outcome("s_r", "c");
	assert_outcome("srs", "Ac");
	assert_outcome("srsrs", "AAA");
	assert_outcome("srsr_s", "AAc");
}

static void test_a_stack_that_no_longer_has_the_copys_frames_is_not_believed(void **state)
{
	(void)state;
	assert_outcome("sxBr", "c");
	// Where most readings fail, the rest may all be of the caller that stays longest.
	assert_outcome("srsxrosxro", "ccc");
}

static void test_callers_that_do_not_reach_a_root_are_not_believed(void **state)
{
	(void)state;
	boot();
	act('s');
	*return_address(FRAMES - 1) = 5; // no code is there
	act('r');
	decide(0);
	assert_int_equal(m.samples.items[0].kind, SAMPLE_CUT_COPY);
}

static void test_a_brief_answer_discredits_the_frame(void **state)
{
	(void)state;
	assert_outcome("srsrsrsrBsrAsrsrsr", "uuuuuuuu");
}

static void test_a_round_keeps_to_its_budget_and_idle_points_are_forgotten(void **state)
{
	(void)state;
	boot();
	m.look_ns = MS;
	for (pid_t tid = 1; tid <= 20; tid++)
		sample_thread(tid);
	stitcher_read(&m.stitcher);
	assert_int_equal(m.looks, 3);
	assert_true(stitcher_next_reading_ns(&m.stitcher, m.now_ns) < MS);
	decide(0);
	m.now_ns += STITCH_WAIT_NS;
	stitcher_read(&m.stitcher);
	assert_int_equal(m.stitcher.points.count, 0);
	assert_int_equal(stitcher_next_reading_ns(&m.stitcher, m.now_ns), INT64_MAX);
}

static void test_a_lone_sample_keeps_it_alert_only_if_it_can_be_read(void **state)
{
	(void)state;
	for (int is_found = 0; is_found < 2; is_found++) {
		boot();
		for (const char *deed = is_found ? "sr_r" : "sxr_r"; *deed; deed++)
			act(*deed);
		// A round's time is taken before its readings.
		int64_t round_ns = m.now_ns - 2 * MS;
		assert_int_equal(stitcher_next_reading_ns(&m.stitcher, round_ns) < INT64_MAX,
				 is_found);
	}
}

struct tally {
	size_t right, wrong, cut;
};

// Samples come each millisecond, and readings when the stitcher asks. Calls by A and B take turns,
// and each lasts from the given time to twice that.
static struct tally run_callers(uint64_t seed, int64_t a_ns, int64_t b_ns)
{
	boot();
	uint64_t random = seed, *caller = return_address(COPIED_FRAMES);
	int64_t end_ns = m.now_ns + 2 * NS_PER_SECOND;
	int64_t sample_ns = m.now_ns, reading_ns = m.now_ns, change_ns = m.now_ns + a_ns;
	while (m.now_ns < end_ns) {
		m.now_ns = MIN(MIN(sample_ns, reading_ns), change_ns);
		if (m.now_ns == change_ns) {
			*caller ^= CALLER_A ^ CALLER_B;
			int64_t least_ns = *caller == CALLER_A ? a_ns : b_ns;
			change_ns += least_ns + (int64_t)seeded_below(&random, (uint64_t)least_ns);
		} else if (m.now_ns == sample_ns) {
			sample_thread(TID);
			sample_ns += MS;
		} else {
			stitcher_read(&m.stitcher);
			decide(STITCH_WAIT_NS);
			reading_ns += MIN(stitcher_next_reading_ns(&m.stitcher, m.now_ns), 10 * MS);
		}
	}
	stitcher_read(&m.stitcher);
	decide(0);
	struct tally tally = {0};
	vec_for_each(sample, &m.samples) {
		if (sample->kind != SAMPLE_STITCHED)
			tally.cut++;
		else
			++*(sample->caller == sample->true_caller ? &tally.right : &tally.wrong);
	}
	return tally;
}

static void test_no_caller_is_wrong_where_each_call_outlasts_a_reading(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		int64_t least_ns = (5 + 2 * (int64_t)seed) * MS;
		struct tally tally = run_callers(seed, least_ns, least_ns);
		assert_int_equal(tally.wrong, 0);
		if (least_ns >= 50 * MS)
			assert_true(tally.cut < tally.right / 10);
	}
}

static void test_callers_that_change_too_fast_are_cut_rather_than_guessed(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		// From even turns to one part in twenty.
		struct tally tally = run_callers(seed, (1 + (int64_t)seed % 19) * MS / 10, MS / 10);
		assert_true(tally.wrong < m.samples.count / 100);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_sample_takes_the_callers_of_the_readings_around_it),
		cmocka_unit_test(test_a_sample_between_readings_that_differ_is_cut),
		cmocka_unit_test(test_a_sample_without_evidence_is_cut),
		cmocka_unit_test(test_a_stack_that_no_longer_has_the_copys_frames_is_not_believed),
		cmocka_unit_test(test_callers_that_do_not_reach_a_root_are_not_believed),
		cmocka_unit_test(test_a_brief_answer_discredits_the_frame),
		cmocka_unit_test(test_a_lone_sample_keeps_it_alert_only_if_it_can_be_read),
		cmocka_unit_test(test_a_round_keeps_to_its_budget_and_idle_points_are_forgotten),
		cmocka_unit_test(test_no_caller_is_wrong_where_each_call_outlasts_a_reading),
		cmocka_unit_test(test_callers_that_change_too_fast_are_cut_rather_than_guessed),
	};
	return cmocka_run_group_tests(tests, NULL, clean_up);
}
