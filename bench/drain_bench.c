// drain_bench SECONDS PROGRAM ARGS...: samples a running program, then plays that many seconds of
// its samples on each of 256 CPUs to a collector of one thread, and to one of two. As on such a
// machine, the rings are small, and are emptied into their backlogs between the rounds.
// Prints the ns that a sample takes: a round's wall time on one thread and on two; then CPU time on
// one, what of it threads cannot share, and that of the rescuers.
#include "collect/sampler/perf_records.h"
#include "replay.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
	SAMPLES = 4000,
	CPUS = 256,
	RING_BYTES = 512 << 10,
	COPY_BYTES = 61 << 10, // a record must leave room for the longest call chain
	SAMPLES_PER_LOOK = 2,  // of each CPU
	LOOKS_PER_ROUND = 8,
	ROUNDS_PER_SETTLING = 6,
	POOL_BYTES = 512 << 20,
	// By then the stacks are known, and samples leave the queue as fast as they enter.
	WARMING_SETTLINGS = 3,
};

enum figure { WALL, CPU, SERIAL, COPYING, FIGURES };

struct timed_replay {
	struct replay replay;
	struct sampling_plan plan;
	struct perf_events events;
	struct perf_tracker tracker;
	struct block_pool pool;
	struct copier copier;
	VEC(int64_t) times_ns[FIGURES];
};

// The linker sends the collector's call here.
static int64_t in_crew_ns;
__typeof__(crew_run) __real_crew_run, __wrap_crew_run; // NOLINT

void __wrap_crew_run(struct crew *crew, const struct crew_task *task, struct walker *walker,
		     struct walk *walk) // NOLINT
{
	int64_t start_ns = own_cpu_ns();
	__real_crew_run(crew, task, walker, walk);
	in_crew_ns = own_cpu_ns() - start_ns;
}

// The ledger's clocks. A process has always used a little more than its samples say.
static const struct replay *playing;

static int64_t played_ns(void)
{
	return playing->now_ns;
}

static int64_t played_cpu_ns(pid_t pid)
{
	const struct process_account *account =
		&tasks_process(&playing->recorder.tasks, pid)->account;
	return account->clock_base_ns + account->used_ns + account->fresh_ns / 100;
}

static bool is_never_reused(pid_t pid, int64_t known_since_ns)
{
	(void)pid, (void)known_since_ns;
	return false;
}

static void take(void *timed, const struct ring_record *record)
{
	perf_tracker_take(&((struct timed_replay *)timed)->tracker, record);
}

// As a launch with a timer on each CPU.
static void set_up_sampler(struct timed_replay *timed, pid_t pid)
{
	struct recorder *r = &timed->replay.recorder;
	timed->plan = (struct sampling_plan){
		.is_launch = true, .follow_children = true, .interval_ns = REPLAYED_PERIOD_NS};
	timed->events.attrs[ROLE_STEADY] = timed->replay.timer;
	timed->events.choice.layout = LAYOUT_CPU_TIMERS;
	perf_tracker_init(&timed->tracker, &timed->plan, r, &timed->events,
			  &timed->replay.counters);
	for (uint32_t thread = 0; thread < CPUS; thread++)
		tasks_adopt(&r->tasks, pid, replayed_tid(pid, thread), true, timed->replay.now_ns);
	tasks_process(&r->tasks, pid)->account.base_read_ns = 0;
	r->ledger.clocks = (struct ledger_clocks){played_ns, played_cpu_ns, is_never_reused};
	r->ledger.interval_ns = REPLAYED_PERIOD_NS;
	r->ledger.cpu_count = CPUS;
	r->ledger.has_cpu_timers = r->ledger.sees_every_thread = true;
	census_begin(&r->census, &r->tasks, timed->replay.now_ns);
}

static void begin(struct timed_replay *timed, const struct tape *tape, size_t helpers)
{
	struct ring_drain *drain = &timed->replay.drain;
	replay_init(&timed->replay, tape, CPUS, RING_BYTES, COPY_BYTES, take);
	set_up_sampler(timed, tape->pid);
	block_pool_init(&timed->pool, POOL_BYTES);
	timed->copier.pool = &timed->pool;
	ring_drain_round(drain, &timed->replay.timer, timed->replay.now_ns);
	crew_resize(&drain->crew, cpu_arch, helpers);
	vec_for_each(feed, &drain->feeds)
		ring_feed_use_backlog(feed, true);
}

// Returns the CPU time of the copying.
static int64_t play_look(struct timed_replay *timed)
{
	struct replay *replay = &timed->replay;
	for (size_t i = 0; i < (size_t)SAMPLES_PER_LOOK * CPUS; i++) {
		// Each CPU's timer has a phase of its own.
		int cpu = (int)(i * 97 % CPUS);
		replay->now_ns += REPLAYED_PERIOD_NS / CPUS;
		if (!replay_write_sample(replay, cpu, (uint32_t)cpu,
					 hash_u64((uint64_t)replay->now_ns)))
			errx(EXIT_FAILURE, "a ring was not emptied");
	}
	int64_t start_ns = own_cpu_ns();
	vec_for_each(feed, &replay->drain.feeds)
		ring_backlog_fill(&feed->backlog, &replay->drain.layouts, &timed->copier);
	return own_cpu_ns() - start_ns;
}

static void play_round(struct timed_replay *timed, int64_t took_ns[FIGURES])
{
	struct replay *replay = &timed->replay;
	for (size_t look = 0; look < LOOKS_PER_ROUND; look++)
		took_ns[COPYING] += play_look(timed);
	int64_t start_cpu_ns = own_cpu_ns(), start_ns = monotonic_ns();
	ring_drain_round(&replay->drain, &replay->timer, replay->now_ns);
	recorder_tick(&replay->recorder, replay->now_ns);
	took_ns[WALL] += monotonic_ns() - start_ns;
	int64_t cpu_ns = own_cpu_ns() - start_cpu_ns;
	took_ns[CPU] += cpu_ns;
	took_ns[SERIAL] += cpu_ns - in_crew_ns;
}

static void play_until_settled(struct timed_replay *timed, bool counts)
{
	int64_t took_ns[FIGURES] = {0};
	playing = &timed->replay;
	for (size_t round = 0; round < ROUNDS_PER_SETTLING; round++)
		play_round(timed, took_ns);
	for (enum figure figure = 0; counts && figure < FIGURES; figure++)
		vec_push(&timed->times_ns[figure], took_ns[figure]);
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static double median_per_sample(struct timed_replay *timed, enum figure figure)
{
	vec_sort(&timed->times_ns[figure], ascending);
	int64_t median_ns = timed->times_ns[figure].items[timed->times_ns[figure].count / 2];
	return (double)median_ns / SAMPLES_PER_LOOK / LOOKS_PER_ROUND / ROUNDS_PER_SETTLING / CPUS;
}

// The two take turns, so that both meet the same noise.
static void compare(const struct tape *tape, double seconds)
{
	static struct timed_replay one, two;
	begin(&one, tape, 0);
	begin(&two, tape, 1);
	size_t settlings = 1 + (size_t)(seconds * NS_PER_SECOND / SETTLING_PERIOD_NS);
	for (size_t i = 0; i < WARMING_SETTLINGS + settlings; i++) {
		play_until_settled(&one, i >= WARMING_SETTLINGS);
		play_until_settled(&two, i >= WARMING_SETTLINGS);
	}
	printf("%.1f %.1f %.1f %.1f %.1f\n", median_per_sample(&one, WALL),
	       median_per_sample(&two, WALL), median_per_sample(&one, CPU),
	       median_per_sample(&two, SERIAL), median_per_sample(&one, COPYING));
	close(replay_finish(&one.replay));
	close(replay_finish(&two.replay));
}

int main(int argc, char **argv)
{
	static struct tape tape;
	pid_t pid = argc < 3 ? -1 : fork();
	if (pid < 0)
		return EXIT_FAILURE;
	if (pid == 0) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		execvp(argv[2], argv + 2);
		_exit(EXIT_FAILURE);
	}
	sleep_ns(100 * NS_PER_MS);
	bool is_taped = tape_record(&tape, pid, SAMPLES);
	if (is_taped)
		compare(&tape, strtod(argv[1], NULL));
	else
		fprintf(stderr, "%s must run for a few seconds, where perf_event is permitted\n",
			argv[2]);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return is_taped ? EXIT_SUCCESS : EXIT_FAILURE;
}
