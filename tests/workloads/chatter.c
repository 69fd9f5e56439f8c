/* Switches far too often for each switch to be recorded, and then does what is hardest to account
 * for without those records. It keeps to one CPU at first, and its phases follow one another:
 *   ask_work, answer_work   two threads take turns every few microseconds
 *   crowd_work              four threads share the CPU
 *   zeroes                  a thread of that name spends its time in the kernel
 *   thread_work             threads of 0.4 ms
 *   child_work              processes of 0.4 ms, which their parent reaps at once
 * Right answer: the printed times. */
#include "truth.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { CROWD = 4 };
static int questions[2], answers[2];

#define WORK(name)                                                                                 \
	NAMED void name##_work(uint64_t n)                                                         \
	{                                                                                          \
		BURN(n);                                                                           \
	}
WORK(ask)
WORK(answer)
WORK(crowd)
WORK(thread)
WORK(child)

NAMED void *answer_main(void *cpu)
{
	for (char byte; read(questions[0], &byte, 1) == 1;) {
		answer_work(spins(15e-6));
		CHECK(write(answers[1], &byte, 1) == 1);
	}
	*(double *)cpu = cpu_now();
	return NULL;
}

NAMED void chat(void)
{
	pthread_t thread;
	double cpu;
	CHECK(pipe(questions) == 0 && pipe(answers) == 0);
	CHECK(pthread_create(&thread, NULL, answer_main, &cpu) == 0);
	for (long i = scaled(12000); i > 0; i--) {
		char byte = 0;
		ask_work(spins(5e-6));
		CHECK(write(questions[1], &byte, 1) == 1 && read(answers[0], &byte, 1) == 1);
	}
	CHECK(close(questions[1]) == 0 && pthread_join(thread, NULL) == 0);
	truth("cpu", "answer_main", cpu);
}

NAMED void *crowd_main(void *cpu)
{
	ADD_CPU(*(double *)cpu, crowd_work(spins(0.12 * scale)));
	return NULL;
}

NAMED void *zeroes_main(void *cpu)
{
	static char bytes[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);
	CHECK(pthread_setname_np(pthread_self(), "zeroes") == 0);
	while (cpu_now() < 0.3 * scale)
		CHECK(read(fd, bytes, sizeof(bytes)) > 0);
	*(double *)cpu = cpu_now();
	/* It stays until the end, as the threads of a server do. */
	KEEP(cpu);
	CHECK(write(answers[1], "", 1) == 1);
	pause();
	return NULL;
}

NAMED void *thread_main(void *cpu)
{
	ADD_CPU(*(double *)cpu, thread_work(spins(0.0004)));
	return NULL;
}

static double run_threads(void *(*thread_main)(void *), int count)
{
	pthread_t threads[CROWD];
	double cpu[CROWD] = {0}, sum = 0;
	for (int i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, thread_main, &cpu[i]) == 0);
	for (int i = 0; i < count; i++) {
		CHECK(pthread_join(threads[i], NULL) == 0);
		sum += cpu[i];
	}
	return sum;
}

NAMED void run_children(long count)
{
	double *cpu =
		mmap(NULL, sizeof(*cpu), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (long i = 0; i < count; i++) {
		if (fork() == 0) {
			ADD_CPU(*cpu, child_work(spins(0.0004)));
			_exit(0);
		}
		CHECK(wait(NULL) > 0);
	}
	truth("cpu", "child_work", *cpu);
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	/* A test may attach first, and then close the input. */
	(void)getchar();
	double start = clock_ns(CLOCK_PROCESS_CPUTIME_ID) * 1e-9, zeroes = 0, threads = 0;
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	CHECK(sched_setaffinity(0, sizeof(here), &here) == 0);
	chat();
	truth("cpu", "crowd_work", run_threads(crowd_main, CROWD));

	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, zeroes_main, &zeroes) == 0);
	CHECK(read(answers[0], &(char){0}, 1) == 1);
	truth("cpu", "zeroes", zeroes);

	long count = scaled(750);
	for (long i = 0; i < count; i++)
		threads += run_threads(thread_main, 1);
	truth("cpu", "thread_work", threads);
	run_children(count);
	truth("count", "threads", 3 + CROWD + 2 * count);
	truth("total", "before", start);
	/* The last clocks can be read while it is still there. */
	usleep(400000);
	return truth_done();
}
