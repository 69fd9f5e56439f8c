/* crossing [PROGRAM ARGUMENTS...] works for a while in each place that a 32-bit stack passes
 * through in a way of its own, and then executes the program. Right answer: each in_* function has
 * the printed time, under main or thread_main. */
#include "truth.h"
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define PHASE(name, ...)                                                                           \
	NAMED void name(void)                                                                      \
	{                                                                                          \
		double start = cpu_now();                                                          \
		while (cpu_now() < start + 0.04) {                                                 \
			for (int i = 0; i < 2000; i++)                                             \
				__VA_ARGS__;                                                       \
		}                                                                                  \
		truth("cpu", #name, cpu_now() - start);                                            \
	}

static char source[4096], target[4096];
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;

PHASE(in_thread, BURN(200))
PHASE(in_handler, BURN(200))
PHASE(in_informed_handler, BURN(200))
PHASE(in_vdso, KEEP((int)clock_ns(CLOCK_MONOTONIC)))
PHASE(in_system_calls, KEEP(getppid()))
PHASE(in_memcpy, copy(target + i % 16, source + i / 16 % 16, 64 + i % 512))

NAMED void *thread_main(void *unused)
{
	in_thread();
	NO_TAIL();
	return unused;
}

NAMED void handler(int number)
{
	in_handler();
	KEEP(number);
}

NAMED void informed_handler(int number, siginfo_t *info, void *context)
{
	in_informed_handler();
	KEEP(number + (info == context));
}

NAMED void signalled(int number, struct sigaction action)
{
	CHECK(sigaction(number, &action, NULL) == 0 && raise(number) == 0);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, thread_main, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	signalled(SIGUSR1, (struct sigaction){.sa_handler = handler});
	signalled(SIGUSR2,
		  (struct sigaction){.sa_sigaction = informed_handler, .sa_flags = SA_SIGINFO});
	in_vdso();
	in_system_calls();
	in_memcpy();
	puts("next");
	fflush(stdout);
	CHECK(argc == 1 || execv(argv[1], argv + 1) == 0);
	return 0;
}
