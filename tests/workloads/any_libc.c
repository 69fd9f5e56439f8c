// Uses what Kelvin's libraries wrap, in ways that every C library has.
// Right answer: tick is called 1000 times, 100 of them in a forked child; the second thread waits
// for held_lock in waiter; with ANNOUNCE, there is one task named "round"; with BUSY, waiter
// also uses 0.1 s of CPU time.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef ANNOUNCE
#include <kelvin.h>
#endif

// The headers of glibc 2.17 clash with truth.h.
#define NAMED __attribute__((noinline, used))
#define CHECK(ok) ((ok) ? (void)0 : abort())

pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;

NAMED void tick(void)
{
	__asm__ volatile(".rept 8; nop; .endr");
}

static void tick_times(int count)
{
	while (count--)
		tick();
}

#ifndef ALONE
NAMED void *waiter(void *unused)
{
#ifdef BUSY
	while (clock() < CLOCKS_PER_SEC / 10)
		for (volatile int i = 0; i < 1000000; i++)
			;
#endif
	tick_times(400);
	pthread_mutex_lock(&held_lock);
	CHECK(pthread_mutex_unlock(&held_lock) == 0);
	return unused;
}
#endif

int main(void)
{
	CHECK(pthread_mutex_lock(&held_lock) == 0);
#ifdef ALONE
	tick_times(400);
#else
	pthread_t thread;
	pthread_mutex_t unwanted = held_lock;
	CHECK(pthread_create(&thread, NULL, waiter, NULL) == 0);
	// A waiter leaves a mark in the lock.
	while (memcmp(&unwanted, &held_lock, sizeof(held_lock)) == 0)
		usleep(1000);
#endif
	usleep(100000);
	CHECK(pthread_mutex_unlock(&held_lock) == 0);
#ifndef ALONE
	CHECK(pthread_join(thread, NULL) == 0);
#endif
#ifdef ANNOUNCE
	kelvin_task_begin("round");
	kelvin_task_end();
#endif
	pid_t child = fork();
	tick_times(child ? 500 : 100);
	if (!child)
		_exit(0);
	CHECK(waitpid(child, NULL, 0) == child);
	puts("done");
	return 0;
}
