/* Waits 300 times in each of three ways, each time for less than a millisecond.
 * Right answer: the printed counts. A thread that is preempted past its timeout never blocks. */
#include "truth.h"

#include <poll.h>
#include <semaphore.h>

enum { WAIT_NS = 300000 };

sem_t tickets;

NAMED void doze(void)
{
	nanosleep(&(struct timespec){0, WAIT_NS}, NULL);
	NO_TAIL();
}

NAMED void watch(void)
{
	ppoll(NULL, 0, &(struct timespec){0, WAIT_NS}, NULL);
	NO_TAIL();
}

NAMED void queue_up(void)
{
	int64_t end_ns = clock_ns(CLOCK_REALTIME) + WAIT_NS;
	sem_timedwait(&tickets, &(struct timespec){end_ns / 1000000000, end_ns % 1000000000});
	NO_TAIL();
}

int main(void)
{
	CHECK(sem_init(&tickets, 0, 0) == 0);
	struct waiting dozed = {0}, watched = {0}, queued = {0};
	for (int i = 0; i < 300; i++) {
		ADD_WAIT(dozed, doze());
		ADD_WAIT(watched, watch());
		ADD_WAIT(queued, queue_up());
	}
	truth_wait("doze", dozed);
	truth_wait("watch", watched);
	truth_wait("queue_up", queued);
	return 0;
}
