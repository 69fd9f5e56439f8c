/* Its main thread joins one that never ends. It prints "ready" just before. */
#include "truth.h"

#include <pthread.h>

NAMED void *idler(void *unused)
{
	puts("ready");
	fflush(stdout);
	pause();
	return unused;
}

int main(void)
{
	pthread_t other;
	CHECK(pthread_create(&other, NULL, idler, NULL) == 0);
	return pthread_join(other, NULL) + 1;
}
