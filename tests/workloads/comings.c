/* Keeps making what a collector has to remember, at a light load, until it is ended: processes that
 * each run a new copy of the program, threads, stacks, locks, files, tasks and JIT code that have
 * new names. It prints "ready" once. Right answer: every stack of `turn` passes through `wander`.
 */
#include "truth.h"
#include <kelvin.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

enum {
	DEPTH = 24,
	HOLDING_US = 10000,
	ROUND_NS = 100000000,
	JIT_SLOTS = 256,
	LOCKS = 1 << 16,
	KEPT_COPIES = 8
};

static void turn(uint64_t way, int depth);

#define TURN(name)                                                                                 \
	NAMED void name(uint64_t way, int depth)                                                   \
	{                                                                                          \
		turn(way >> 2, depth - 1);                                                         \
		NO_TAIL();                                                                         \
	}
TURN(north)
TURN(east)
TURN(south)
TURN(west)

NAMED static void turn(uint64_t way, int depth)
{
	static void (*const turns[])(uint64_t, int) = {north, east, south, west};
	if (depth)
		turns[way % 4](way, depth);
	else
		BURN(20000);
	NO_TAIL();
}

NAMED void *wander(void *lock)
{
	if (lock)
		pthread_mutex_lock(lock);
	for (double end = cpu_now() + 0.003; cpu_now() < end;)
		turn((uint64_t)clock_ns(CLOCK_MONOTONIC) * 0x9e3779b97f4a7c15 >> 8, DEPTH);
	if (lock)
		pthread_mutex_unlock(lock);
	return NULL;
}

static void run_copy(const char *name)
{
	int self = open("/proc/self/exe", O_RDONLY), copy = open(name, O_WRONLY | O_CREAT, 0700);
	CHECK(self >= 0 && copy >= 0 && sendfile(copy, self, NULL, 1 << 30) > 0);
	CHECK(close(self) == 0 && close(copy) == 0);
	if (fork() == 0)
		_exit(execl(name, name, "child", NULL));
	CHECK(wait(NULL) > 0);
}

static void run_thread(pthread_mutex_t *lock)
{
	pthread_t thread;
	pthread_mutex_lock(lock);
	CHECK(pthread_create(&thread, NULL, wander, lock) == 0);
	usleep(HOLDING_US);
	pthread_mutex_unlock(lock);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	char name[64];
	if (argc > 1) {
		kelvin_task_begin(argv[0]);
		wander(NULL);
		kelvin_task_end();
		return 0;
	}
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	static pthread_mutex_t locks[LOCKS];
	char *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	snprintf(name, sizeof name, "/tmp/perf-%d.map", getpid());
	int map = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	// The collector has it open by then, and goes on reading it.
	CHECK(map >= 0 && sleep(1) == 0 && unlink(name) == 0);
	long round = 0;
	puts("ready");
	fflush(stdout);
	// It keeps its pace on a busy machine too, so that every window holds as much.
	for (int64_t due = clock_ns(CLOCK_MONOTONIC);; due += ROUND_NS, round++) {
		struct timespec time = {due / 1000000000, due % 1000000000};
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
		dprintf(map, "%lx 10 compiled_%ld\n", (long)code + round % JIT_SLOTS * 16, round);
		snprintf(name, sizeof name, "./copy-%08ld", round);
		run_copy(name);
		kelvin_task_begin("round");
		run_thread(&locks[round % LOCKS]);
		kelvin_task_end();
		snprintf(name, sizeof name, "./copy-%08ld", round - KEPT_COPIES);
		unlink(name);
	}
}
