// sanitized [leak|order] calls tick from two threads and a child, and loads a library. With `leak`
// it loses an object that has a mutex; with `order` it takes two mutexes in both orders.
// Right answer: tick is called 201 times and "200" is printed. A sanitizer reports only that fault.
#include "truth.h"
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static int ticks;

NAMED void tick(void)
{
	pthread_mutex_lock(&locks[0]);
	ticks++;
	BURN(100000);
	pthread_mutex_unlock(&locks[0]);
}

static void nest(int outer)
{
	pthread_mutex_lock(&locks[outer]);
	pthread_mutex_lock(&locks[!outer]);
	pthread_mutex_unlock(&locks[!outer]);
	pthread_mutex_unlock(&locks[outer]);
}

static void *work(void *fault)
{
	for (int i = 0; i < 100; i++)
		tick();
	for (int i = 0; i < 100 && strcmp(fault, "leak") == 0; i++)
		pthread_mutex_init(malloc(sizeof(pthread_mutex_t)), NULL);
	usleep(1000);
	return NULL;
}

int main(int argc, char **argv)
{
	char *fault = argc > 1 ? argv[1] : "";
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, work, fault) == 0);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	nest(0);
	nest(strcmp(fault, "order") == 0);
	if (fork() == 0) {
		tick();
		_exit(0);
	}
	int status;
	CHECK(wait(&status) > 0 && status == 0);
	CHECK(dlclose(dlopen("libresolv.so.2", RTLD_NOW)) == 0);
	printf("%d\n", ticks);
	fflush(stdout);
}
