/* Traps tracers that hold one thread while another executes a program. It executes itself ROUNDS
 * times, from its first thread and from another in turn, while more threads run.
 * Right answer: it ends, and prints "done". */
#include "truth.h"
#include <pthread.h>

static char *next[3];

NAMED void *spin(void *unused)
{
	for (;;)
		KEEP(unused);
}

NAMED void *execute(void *unused)
{
	BURN(2000000 + getpid() % 7 * 100000 + clock_ns(CLOCK_MONOTONIC) % 1000000);
	execv(next[0], next);
	return unused;
}

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? atoi(argv[1]) : 0;
	if (!rounds)
		return puts("done") < 0;
	next[0] = argv[0];
	CHECK(asprintf(&next[1], "%d", rounds - 1) > 0);
	pthread_t thread;
	for (int i = 0; i < 3; i++)
		CHECK(pthread_create(&thread, NULL, spin, NULL) == 0);
	CHECK(pthread_create(&thread, NULL, rounds % 2 ? execute : spin, NULL) == 0);
	(rounds % 2 ? spin : execute)(NULL);
	return 1;
}
