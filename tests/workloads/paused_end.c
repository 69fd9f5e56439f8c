// Two threads work in one frame and touch pages; then the program pauses itself, and sleeps.
// The arguments are the pages, and each thread's seconds of work.
#include "../../include/kelvin.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

static double length = 0.08;

static double cpu_seconds(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *work(void *unused)
{
	while (cpu_seconds(CLOCK_THREAD_CPUTIME_ID) < length) {
		for (volatile int i = 0; i < 100000; i++)
			;
	}
	return unused;
}

__attribute__((noinline)) static void touch(size_t pages)
{
	volatile char *memory = mmap(NULL, pages * PAGE_BYTES, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < pages; i++)
		memory[i * PAGE_BYTES] = 1;
}

int main(int count, char **arguments)
{
	pthread_t helper;
	if (count > 2)
		length = strtod(arguments[2], NULL);
	kelvin_frame_begin("steps");
	pthread_create(&helper, NULL, work, NULL);
	work(NULL);
	pthread_join(helper, NULL);
	touch(count > 1 ? strtoul(arguments[1], NULL, 10) : 1);
	kelvin_frame_end("steps");
	printf("truth total cpu %f\n", cpu_seconds(CLOCK_PROCESS_CPUTIME_ID));
	kelvin_pause();
	usleep(200000);
	return 0;
}
