/* Spends its time inside libc, and in functions that libc calls.
 * Right answer: main > format, main > sort > qsort > compare, worker > sort in a thread, and
 * main > interrupt > raise > handler, all whole. */
#include "truth.h"
#include <pthread.h>
#include <signal.h>

NAMED void format(void)
{
	char text[64];
	for (long i = scaled(400000); i > 0; i--)
		snprintf(text, sizeof(text), "%f %ld", (double)i * 0.37, i);
}

NAMED int compare(const void *a, const void *b)
{
	BURN(50);
	return *(const int *)a - *(const int *)b;
}

NAMED void sort(void)
{
	int numbers[1000];
	for (long round = scaled(100); round > 0; round--) {
		for (int i = 0; i < 1000; i++)
			numbers[i] = i * 7919 % 1009;
		qsort(numbers, 1000, sizeof(*numbers), compare);
	}
}

NAMED void *worker(void *unused)
{
	sort();
	return unused;
}

NAMED void handler(int number)
{
	BURN(spins(0.1 * scale) + (uint64_t)number);
}

NAMED void interrupt(void)
{
	signal(SIGUSR1, handler);
	CHECK(raise(SIGUSR1) == 0);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	truth_init(argc, argv);
	format();
	sort();
	interrupt();
	CHECK(pthread_create(&thread, NULL, worker, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	return truth_done();
}
