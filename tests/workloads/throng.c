/* A thousand threads compute at once, first in early() and then in late(), until they have had
 * about SCALE seconds of each CPU. With THRONG_GATE in the environment they start once a line is
 * read. Right answer: each function's CPU time, with whole stacks. */
#include "truth.h"

#include <pthread.h>
#include <sched.h>

enum { THREADS = 1000 };

static pthread_barrier_t everyone;
static double seconds_each;

static struct member {
	pthread_t thread;
	double early, late;
	unsigned seed;
} members[THREADS];

/* Of random length, so that no edge keeps step with the sampler. */
static uint64_t some_of(struct member *self, double share)
{
	return spins(seconds_each * share * 2 * rand_r(&self->seed) / RAND_MAX);
}

NAMED void early(uint64_t count)
{
	BURN(count);
}

NAMED void late(uint64_t count)
{
	BURN(count);
}

NAMED void *take_part(void *argument)
{
	struct member *self = argument;
	pthread_barrier_wait(&everyone);
	ADD_CPU(self->early, early(some_of(self, 0.3)));
	ADD_CPU(self->late, late(some_of(self, 0.7)));
	return NULL;
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	cpu_set_t cpus;
	CHECK(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	seconds_each = scale * CPU_COUNT(&cpus) / THREADS;
	CHECK(pthread_barrier_init(&everyone, NULL, THREADS + 1) == 0);
	for (struct member *each = members; each < members + THREADS; each++) {
		each->seed = (unsigned)(each - members) * 2654435761U + (unsigned)getpid();
		CHECK(pthread_create(&each->thread, NULL, take_part, each) == 0);
	}
	if (getenv("THRONG_GATE")) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	pthread_barrier_wait(&everyone);
	double in_early = 0, in_late = 0;
	for (struct member *each = members; each < members + THREADS; each++) {
		pthread_join(each->thread, NULL);
		in_early += each->early;
		in_late += each->late;
	}
	truth("self", "early", in_early);
	truth("self", "late", in_late);
	return truth_done();
}
