// Works for some seconds in a paused collection, and prints for each minute of that the bytes that
// its parent stored, the parent's CPU time in ms, and its own time as each kind of work defines it.
#include "../include/kelvin.h"
#include "base/clock.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// A shorter gap between two readings of the clock is no interruption, and a longer is a preemption.
#define LEAST_GAP_NS 500
#define MOST_GAP_NS (50 * NS_PER_US)
// By then the sampler is off, and all that came before is stored.
#define SETTLING_NS (1200 * NS_PER_MS)
#define MINUTE_NS (60.0 * NS_PER_SECOND)

static bool uses_itt;

// Gives the ms for which it was interrupted, in each minute on a CPU.
static double compute(int64_t end_ns)
{
	int64_t start_cpu_ns = own_cpu_ns(), gaps_ns = 0;
	for (int64_t last_ns = monotonic_ns(), now_ns; last_ns < end_ns; last_ns = now_ns) {
		now_ns = monotonic_ns();
		if (now_ns - last_ns > LEAST_GAP_NS && now_ns - last_ns < MOST_GAP_NS)
			gaps_ns += now_ns - last_ns;
	}
	return (double)gaps_ns / NS_PER_MS * MINUTE_NS / (double)(own_cpu_ns() - start_cpu_ns);
}

static void *nap(void *unused)
{
	sleep_ns(NS_PER_MS);
	return unused;
}

// Gives the CPU time in ms of 60,000 rounds, each with a new thread and ten tasks.
static double churn(int64_t end_ns)
{
	int64_t start_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID), rounds = 0;
	for (pthread_t thread; monotonic_ns() < end_ns; rounds++) {
		if (pthread_create(&thread, NULL, nap, NULL) || pthread_join(thread, NULL))
			exit(1);
		for (int i = 0; i < 10 && uses_itt; i++) {
			kelvin_task_begin("task");
			kelvin_task_end();
		}
	}
	int64_t used_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns;
	return (double)used_ns / NS_PER_MS * 60000 / (double)rounds;
}

static double size_of(const char *path)
{
	struct stat file = {0};
	stat(path, &file);
	return (double)file.st_size;
}

int main(int argc, char **argv)
{
	clockid_t parent;
	if (argc != 5 || clock_getcpuclockid(getppid(), &parent)) {
		fputs("usage: pausing itt|command compute|churn SECONDS TRACE\n", stderr);
		return 1;
	}
	uses_itt = strcmp(argv[1], "itt") == 0;
	if (uses_itt) {
		kelvin_task_begin("task");
		kelvin_task_end();
		kelvin_pause();
	}
	sleep_ns(SETTLING_NS);
	double bytes = size_of(argv[4]);
	int64_t parent_ns = clock_read_ns(parent);
	int64_t length_ns = (int64_t)(strtod(argv[3], NULL) * NS_PER_SECOND);
	double own_ms = (strcmp(argv[2], "churn") ? compute : churn)(monotonic_ns() + length_ns);
	double scale = MINUTE_NS / (double)length_ns;
	printf("%.0f %.1f %.1f\n", (size_of(argv[4]) - bytes) * scale,
	       (double)(clock_read_ns(parent) - parent_ns) / NS_PER_MS * scale, own_ms);
}
