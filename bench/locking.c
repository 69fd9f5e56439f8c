// locking alone|threaded: prints the nanoseconds of an uncontended lock and unlock.
// locking switch COUNT WORK: two threads on one CPU take turns COUNT times, with WORK steps in each
// turn; prints the CPU seconds, and the switches that the kernel counted, voluntary ones last.
#include "base/clock.h"
#include "base/macros.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { PAIRS = 200000, ROUNDS = 50 };

static sem_t turns[2];
static long turn_count, steps;

static void *do_nothing(void *unused)
{
	return unused;
}

// The best round is the one that the machine disturbed least.
static void time_pairs(bool has_threads)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_t thread;
	if (has_threads && pthread_create(&thread, NULL, do_nothing, NULL) == 0)
		pthread_join(thread, NULL);
	int64_t best_ns = INT64_MAX;
	for (int round = 0; round < ROUNDS; round++) {
		int64_t start_ns = monotonic_ns();
		for (int i = 0; i < PAIRS; i++) {
			pthread_mutex_lock(&lock);
			pthread_mutex_unlock(&lock);
		}
		best_ns = MIN(best_ns, monotonic_ns() - start_ns);
	}
	printf("%f\n", (double)best_ns / PAIRS);
}

static void *take_turns(void *own)
{
	sem_t *other = own == turns ? turns + 1 : turns;
	for (long turn = 0; turn < turn_count / 2; turn++) {
		sem_wait(own);
		for (long step = 0, value = 3; step < steps; step++) {
			value *= value;
			__asm__ volatile("" : "+r"(value));
		}
		sem_post(other);
	}
	return NULL;
}

static void time_switches(void)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	// A thread that is woken then waits for the other to block, so each turn is one switch.
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
	sem_init(&turns[0], 0, 1);
	sem_init(&turns[1], 0, 0);
	int64_t start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	pthread_t thread;
	if (pthread_create(&thread, NULL, take_turns, turns + 1))
		exit(1);
	take_turns(turns);
	pthread_join(thread, NULL);
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	int64_t took_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
	printf("%f %ld %ld\n", (double)took_ns / NS_PER_SECOND, usage.ru_nvcsw + usage.ru_nivcsw,
	       usage.ru_nvcsw);
}

int main(int argc, char **argv)
{
	if (argc == 2) {
		time_pairs(strcmp(argv[1], "threaded") == 0);
	} else if (argc == 4) {
		turn_count = strtol(argv[2], NULL, 10);
		steps = strtol(argv[3], NULL, 10);
		time_switches();
	}
	return argc != 2 && argc != 4;
}
