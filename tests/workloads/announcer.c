/* Uses Kelvin's own header as its words say, which come from the arguments or else from the input.
 * It answers each with "done WORD". */
#include "truth.h"
#include <fcntl.h>
#include <kelvin.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORK(name)                                                                                 \
	NAMED void name(void)                                                                      \
	{                                                                                          \
		for (double end = cpu_now() + 0.06; cpu_now() < end;)                              \
			BURN(100000);                                                              \
	}
WORK(alpha)
WORK(beta)
WORK(delta)

static void tasks(const char *name, long count)
{
	for (long i = 0; i < count; i++) {
		kelvin_task_begin(name);
		kelvin_task_end();
	}
}

static void *short_thread(void *number)
{
	char name[32];
	snprintf(name, sizeof name, "worker %ld", (long)number);
	kelvin_thread_name(name);
	tasks("shared", 10);
	tasks(name, 1);
	return NULL;
}

static void *busy_thread(void *unused)
{
	kelvin_task_begin("busy");
	beta();
	kelvin_task_end();
	return unused;
}

NAMED void odd_turn(void)
{
	BURN(200000);
}

NAMED void even_turn(void)
{
	BURN(300000);
}

/* Its tasks are far shorter than the time between two of the collector's rounds. */
static void *turning_thread(void *unused)
{
	for (double end = cpu_now() + 0.1; cpu_now() < end;) {
		kelvin_task_begin("odd");
		odd_turn();
		kelvin_task_end();
		kelvin_task_begin("even");
		even_turn();
		kelvin_task_end();
	}
	return unused;
}

/* Each thread's last sample is in a pause, and it ends outside one. */
static void *paused_thread(void *unused)
{
	kelvin_pause();
	BURN(8000000);
	kelvin_resume();
	return unused;
}

/* Short tasks alternate with gaps as long, and the kernel takes much of the time of both. */
static void system_calls(void)
{
	for (int i = 0; i < 7000; i++) {
		if (i % 2)
			kelvin_task_begin("system");
		for (double end = cpu_now() + 0.00007; cpu_now() < end;)
			continue;
		if (i % 2)
			kelvin_task_end();
	}
}

static void *switching_thread(void *unused)
{
	for (int i = 0; i < 25000; i++) {
		kelvin_pause();
		kelvin_resume();
	}
	return unused;
}

static void in_threads(void *(*run)(void *), long count)
{
	pthread_t threads[4];
	for (long i = 0; i < count; i += 4) {
		for (long j = 0; j < 4; j++)
			CHECK(!pthread_create(&threads[j], NULL, run, (void *)(i + j)));
		for (long j = 0; j < 4; j++)
			CHECK(!pthread_join(threads[j], NULL));
	}
}

static void in_one_thread(void *(*run)(void *))
{
	pthread_t thread;
	CHECK(!pthread_create(&thread, NULL, run, NULL) && !pthread_join(thread, NULL));
}

static void family(void)
{
	tasks("family", 1);
	for (int i = 0; i < 3; i++) {
		/* The second kind runs no fork handlers. */
		if ((i ? fork() : _Fork()) == 0) {
			tasks("family", 100);
			_exit(0);
		}
		tasks("family", 1);
	}
	for (int status; wait(&status) > 0;)
		CHECK(status == 0);
}

static volatile long handled;

static void on_timer(int number)
{
	(void)number;
	kelvin_marker("in a handler");
	handled++;
}

static void interrupted(void)
{
	kelvin_task_begin("interrupted");
	kelvin_task_end();
	signal(SIGALRM, on_timer);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
	tasks("interrupted", 199999);
	signal(SIGALRM, SIG_IGN);
	truth("count", "handled", handled);
}

/* Overwrites some words, or all, at the start of each mapping that Kelvin shares. */
static void scribble(unsigned seed, int all)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int found = 0;
	for (char line[512]; fgets(line, sizeof line, maps);) {
		unsigned long start, end;
		if (!strstr(line, "memfd:kelvin") || sscanf(line, "%lx-%lx", &start, &end) != 2)
			continue;
		size_t words = (end - start < 65536 ? end - start : 65536) / sizeof(int);
		for (size_t i = 0; i < words; i++) {
			if (all || rand_r(&seed) % 64 == 0)
				((volatile int *)start)[i] =
					rand_r(&seed) * 2654435761U >> seed % 32;
		}
		found++;
	}
	fclose(maps);
	CHECK(found >= 2);
}

static void obey(const char *word, char *program)
{
	long number = strchr(word, '=') ? atol(strchr(word, '=') + 1) : 0;
#define ON(prefix, ...)                                                                            \
	if (strncmp(word, prefix, strlen(prefix)) == 0)                                            \
	__VA_ARGS__
	ON("alpha", alpha());
	ON("beta", beta());
	ON("delta", delta());
	ON("pause", kelvin_pause());
	ON("resume", kelvin_resume());
	ON("detach", kelvin_detach());
	ON("tasks=", tasks("task", number));
	ON("frame", kelvin_frame_begin("frames"), alpha(), kelvin_frame_end("frames"));
	ON("counter=", kelvin_counter("level", number));
	ON("threads=", in_threads(short_thread, number));
	ON("busy", in_threads(busy_thread, 4));
	ON("turns", in_threads(turning_thread, 4));
	ON("switch", in_threads(switching_thread, 4));
	ON("last-in-pause", in_one_thread(paused_thread));
	ON("system-calls", system_calls());
	ON("family", family());
	ON("interrupted", interrupted());
	ON("scribble=", scribble(number, number == 0));
	ON("drop-root", CHECK(setgid(65534) == 0 && setuid(65534) == 0));
	ON("clear-environment", clearenv());
	ON("descriptors", for (int fd = 3; fd < 100; fd++) CHECK(fcntl(fd, F_GETFD) < 0));
	ON("exec", execl(program, program, "tasks=7", (char *)NULL));
	ON("crash", raise(SIGKILL));
	printf("done %s\n", word);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		obey(argv[i], argv[0]);
	for (char word[64]; argc == 1 && scanf("%63s", word) == 1;)
		obey(word, argv[0]);
	return truth_done();
}
