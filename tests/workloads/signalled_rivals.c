/* Four threads share one CPU and never wait, and each signals the next while that is off the CPU,
 * as Go's scheduler does. Right answer: next to no time in on_signal, and three times the CPU time
 * on the run queue. */
#include "truth.h"
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

enum { RIVALS = 4 };
static pid_t _Atomic tids[RIVALS];
static double queued[RIVALS];
static atomic_int handled;

NAMED void on_signal(int number)
{
	handled += number == SIGURG;
}

NAMED void *rival(void *number)
{
	long own = (long)number;
	tids[own] = gettid();
	while (cpu_now() < 0.15) {
		BURN(spins(0.001));
		tgkill(getpid(), tids[(own + 1) % RIVALS], SIGURG);
	}
	queued[own] = queued_now();
	return NULL;
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
	signal(SIGURG, on_signal);
	pthread_t threads[RIVALS];
	for (long i = 0; i < RIVALS; i++)
		CHECK(pthread_create(&threads[i], NULL, rival, (void *)i) == 0);
	double total = 0;
	for (long i = 0; i < RIVALS; i++) {
		CHECK(pthread_join(threads[i], NULL) == 0);
		total += queued[i];
	}
	truth("wait", "queued", total);
	truth("count", "handled", handled);
	return truth_done();
}
