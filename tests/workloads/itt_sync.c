/* Waits for a lock on the heap that it has named through ITT. */
#include "truth.h"

#include <ittnotify.h>
#include <pthread.h>

int main(void)
{
	pthread_mutex_t *lock = calloc(1, sizeof(*lock));
	__itt_sync_create(lock, "mutex", "the <queue>", 0);
	pthread_mutex_lock(lock);
	int64_t end_ns = clock_ns(CLOCK_REALTIME) + 50000000;
	struct waiting waited = {0};
	ADD_WAIT(waited, pthread_mutex_timedlock(lock, &(struct timespec){end_ns / 1000000000,
									  end_ns % 1000000000}));
	truth_wait("queue", waited);
	return 0;
}
