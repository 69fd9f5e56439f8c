/* Traps time on the run queue that is blamed on the call before it.
 * Right answer: the thread "napper" sleeps for a small part of its life, and for the rest is ready
 * to run behind the hogs on its CPU. It begins once its input ends, and the program lingers, so
 * that a profiler which attaches sees all of it. */
#include "truth.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { HOGS = 3 };
static atomic_int done;

NAMED void *hog(void *unused)
{
	while (!done)
		BURN(100000);
	return unused;
}

NAMED void nap(void)
{
	for (double end = wall_now() + 0.5 * scale; wall_now() < end;)
		nanosleep(&(struct timespec){0, 500000}, NULL);
	NO_TAIL();
}

NAMED void *napper(void *naps)
{
	pthread_setname_np(pthread_self(), "napper");
	/* A batch thread does not preempt others when it wakes. */
	CHECK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0);
	ADD_WAIT(*(struct waiting *)naps, nap());
	truth("queued", "napper", queued_now());
	done = 1;
	for (;;)
		pause();
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	CHECK(sched_setaffinity(0, sizeof(here), &here) == 0);
	CHECK(puts("ready") >= 0 && fflush(stdout) == 0 && getchar() == EOF);
	struct waiting naps = {0};
	pthread_t threads[HOGS + 1];
	for (int i = 0; i <= HOGS; i++)
		CHECK(pthread_create(&threads[i], NULL, i < HOGS ? hog : napper, &naps) == 0);
	for (int i = 0; i < HOGS; i++)
		pthread_join(threads[i], NULL);
	usleep(100000);
	truth_wait("nap", naps);
	return truth_done();
}
