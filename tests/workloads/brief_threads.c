/* Right answer: 501 threads, though none but the first lasts long enough to be seen or sampled. */
#include <pthread.h>

static void *do_nothing(void *unused)
{
	return unused;
}

int main(void)
{
	pthread_t thread;
	for (int i = 0; i < 500; i++) {
		if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
			return 1;
	}
	return 0;
}
