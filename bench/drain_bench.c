// drain_bench SECONDS PROGRAM ARGS...: samples a running program, then plays that many seconds of
// its samples on each CPU of a large machine to a collector of one thread, and to one of two.
// Prints the ns that a sample takes: wall time on one thread and on two; then CPU time on one, and
// what of it two cannot share.
#include "replay.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
	SAMPLES = 4000,
	CPUS = 256,
	RING_BYTES = 512 << 10,
	COPY_BYTES = 63 << 10,
	SAMPLES_PER_ROUND = 4, // of each CPU
	// By then the stacks are known, and samples leave the queue as fast as they enter.
	WARMING_ROUNDS = 64,
};

struct timed_replay {
	struct replay replay;
	int64_t merge_start_ns; // on the CPU clock; 0 until the round's first record is taken
	VEC(int64_t) wall_ns, cpu_ns, merge_ns;
};

static void take(void *context, const struct ring_record *record)
{
	struct timed_replay *timed = context;
	if (!timed->merge_start_ns)
		timed->merge_start_ns = own_cpu_ns();
	replay_take(context, record);
}

static void play_round(struct timed_replay *timed, size_t round)
{
	struct replay *replay = &timed->replay;
	for (size_t i = 0; i < (size_t)SAMPLES_PER_ROUND * CPUS; i++) {
		// Each CPU's timer has a phase of its own.
		int cpu = (int)(i * 97 % CPUS);
		replay->now_ns += REPLAYED_PERIOD_NS / CPUS;
		replay_write_sample(replay, cpu, (uint32_t)cpu, hash_u64(round << 20 | i));
	}
	timed->merge_start_ns = 0;
	int64_t start_cpu_ns = own_cpu_ns(), start_ns = monotonic_ns();
	replay_round(replay);
	int64_t end_ns = monotonic_ns(), end_cpu_ns = own_cpu_ns();
	if (round < WARMING_ROUNDS)
		return;
	vec_push(&timed->wall_ns, end_ns - start_ns);
	vec_push(&timed->cpu_ns, end_cpu_ns - start_cpu_ns);
	vec_push(&timed->merge_ns, end_cpu_ns - timed->merge_start_ns);
}

static int ascending(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static double median_per_sample(int64_t *rounds_ns, size_t count)
{
	qsort(rounds_ns, count, sizeof(*rounds_ns), ascending);
	int64_t median_ns = rounds_ns[count / 2];
	return (double)median_ns / SAMPLES_PER_ROUND / CPUS;
}

// The two take turns, so that both meet the same noise.
static void compare(const struct tape *tape, double seconds)
{
	static struct timed_replay one, two;
	replay_init(&one.replay, tape, CPUS, RING_BYTES, COPY_BYTES, take);
	replay_init(&two.replay, tape, CPUS, RING_BYTES, COPY_BYTES, take);
	crew_resize(&two.replay.drain.crew, cpu_arch, 1);
	size_t rounds =
		1 + (size_t)(seconds * NS_PER_SECOND / REPLAYED_PERIOD_NS / SAMPLES_PER_ROUND);
	for (size_t round = 0; round < WARMING_ROUNDS + rounds; round++) {
		play_round(&one, round);
		play_round(&two, round);
	}
	printf("%.1f %.1f %.1f %.1f\n", median_per_sample(one.wall_ns.items, rounds),
	       median_per_sample(two.wall_ns.items, rounds),
	       median_per_sample(one.cpu_ns.items, rounds),
	       median_per_sample(two.merge_ns.items, rounds));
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
