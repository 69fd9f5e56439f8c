/* A pool's thread takes the name of each job and then its own again; another names itself once.
 * With "flood", the main thread is renamed for each of a million jobs instead.
 * Right answer: each name has the printed CPU time or wait, and there are three threads. */
#include "truth.h"

#include <pthread.h>
#include <sys/prctl.h>

NAMED void compute(const char *name)
{
	double used = 0;
	prctl(PR_SET_NAME, name);
	ADD_CPU(used, BURN(spins(0.1)));
	prctl(PR_SET_NAME, "idle");
	truth("cpu", name, used);
}

NAMED void stay_in_kernel(const char *name)
{
	static char bytes[1 << 20];
	int fd = open("/dev/urandom", O_RDONLY);
	double start = cpu_now();
	prctl(PR_SET_NAME, name);
	while (cpu_now() - start < 0.1)
		CHECK(read(fd, bytes, sizeof bytes) > 0);
	prctl(PR_SET_NAME, "idle");
	truth("cpu", name, cpu_now() - start);
}

static void *pool(void *unused)
{
	struct waiting wait = {0};
	compute("job-a");
	stay_in_kernel("job-io");
	compute("job-b");
	prctl(PR_SET_NAME, "job-nap");
	ADD_WAIT(wait, usleep(50000));
	prctl(PR_SET_NAME, "idle");
	truth_wait("job-nap", wait);
	return unused;
}

static void *steady(void *unused)
{
	BURN(spins(0.002));
	prctl(PR_SET_NAME, "steady");
	BURN(spins(0.03));
	return unused;
}

int main(int argc, char **argv)
{
	truth_init(1, argv);
	for (int job = 0; argc > 1 && job < 1000000; job++) {
		char name[16];
		snprintf(name, sizeof name, "job-%d", job);
		prctl(PR_SET_NAME, name);
	}
	pthread_t thread;
	for (int i = 0; argc == 1 && i < 2; i++)
		CHECK(!pthread_create(&thread, NULL, i ? steady : pool, NULL) &&
		      !pthread_join(thread, NULL));
	return truth_done();
}
