/* Pauses and resumes through Kelvin's header as its words say, which come from the arguments or
 * else from the input. It answers each with "done WORD". */
#include "truth.h"
#include <kelvin.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <target/shm/board.h>

static double measured_cpu;

#define WORK(name)                                                                                 \
	NAMED void name(double length)                                                             \
	{                                                                                          \
		for (double end = cpu_now() + length; cpu_now() < end;)                            \
			BURN(50000);                                                               \
	}
WORK(measured)
WORK(ignored)

static void wait_until_off(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	const struct board *board = NULL;
	for (char line[512]; fgets(line, sizeof line, maps);) {
		if (strstr(line, "memfd:kelvin-board"))
			board = (void *)strtoul(line, NULL, 16);
	}
	fclose(maps);
	CHECK(board);
	for (double end = wall_now() + 60; !board->is_sampler_off; usleep(1000))
		CHECK(wall_now() < end);
}

static void *nap(void *unused)
{
	usleep(1500);
	return unused;
}

/* Some of all that a collection would store. */
static void churn(void)
{
	ignored(0.0005);
	for (int i = 0; i < 100; i++) {
		char name[32];
		snprintf(name, sizeof name, "step %d", rand() % 5000);
		kelvin_frame_begin("churning");
		kelvin_task_begin(name);
		kelvin_marker(name);
		kelvin_counter("level", i == 40 ? 1000 : i);
		kelvin_task_end();
		kelvin_frame_end("churning");
	}
	nap(NULL);
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
	ignored(0.0003);
#endif
}

static void *span_a_resume(void *unused)
{
	kelvin_task_begin("newcomer");
	usleep(250000);
	kelvin_resume();
	ADD_CPU(measured_cpu, measured(0.06));
	kelvin_task_end();
	return unused;
}

static void in_a_thread(void *(*run)(void *))
{
	pthread_t thread;
	CHECK(!pthread_create(&thread, NULL, run, NULL) && !pthread_join(thread, NULL));
}

static void crowd(void)
{
	in_a_thread(nap);
	if (!fork())
		_exit(0);
	wait(NULL);
}

static void in_a_child(void)
{
	if (!fork()) {
		span_a_resume(NULL);
		_exit(0);
	}
	wait(NULL);
}

/* The team's other thread has done its part before the resume. */
static void resume_in_a_region(void)
{
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
	if (syscall(SYS_gettid) == getpid())
		span_a_resume(NULL);
#endif
}

/* The pauses end about when the sampler is switched off. */
static void brackets(long count)
{
	for (long i = 0; i < count; i++) {
		kelvin_pause();
		usleep(45000 + rand() % 25000);
		kelvin_resume();
		ADD_CPU(measured_cpu, measured(0.008 + rand() % 100 * 0.00002));
	}
}

static void forbid_futex(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	      !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}));
}

static void obey(const char *word)
{
	long number = strchr(word, '=') ? atol(strchr(word, '=') + 1) : 0;
#define ON(prefix, ...)                                                                            \
	if (strncmp(word, prefix, strlen(prefix)) == 0)                                            \
	__VA_ARGS__
	ON("pause", kelvin_pause());
	ON("resume", kelvin_resume());
	ON("off", wait_until_off());
	ON("measured=", ADD_CPU(measured_cpu, measured(number * 1e-3)));
	ON("ignored=", ignored(number * 1e-3));
	ON("churn=", while (number--) churn());
	ON("crowd=", while (number--) crowd());
	ON("begin", kelvin_frame_begin("lasting"), kelvin_task_begin("lasting"));
	ON("end", kelvin_task_end(), kelvin_frame_end("lasting"));
	ON("thread", in_a_thread(span_a_resume));
	ON("child", in_a_child());
	ON("region", resume_in_a_region());
	ON("brackets=", brackets(number));
	ON("forbid-futex", forbid_futex());
	printf("done %s\n", word);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	for (char word[64]; argc == 1 && scanf("%63s", word) == 1;)
		obey(word);
	truth("cpu", "measured", measured_cpu);
	return truth_done();
}
