/* Traps samplers that take a long system call for a wait when it is preempted, here by a thread of
 * its own on the same CPU. Right answer: populate has its time, nearly all of it in madvise. */
#include "truth.h"
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

enum { POPULATE_READ = 22, BYTES = 512 << 20 };

NAMED void *rival(void *unused)
{
	for (;;)
		KEEP(unused);
}

NAMED void populate(void)
{
	char *memory = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, BYTES, MADV_NOHUGEPAGE);
	CHECK(madvise(memory, BYTES, POPULATE_READ) == 0);
	CHECK(munmap(memory, BYTES) == 0);
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	pthread_t thread;
	CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
	CHECK(pthread_create(&thread, NULL, rival, NULL) == 0);
	double cpu = 0;
	while (cpu < 0.4 * scale)
		ADD_CPU(cpu, populate());
	truth("cpu", "populate", cpu);
	return truth_done();
}
