/* Preloaded, it makes timers on a thread's CPU time signal at once, as kernels before 5.10 do. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
	typeof(timer_create) *next = dlsym(RTLD_NEXT, "timer_create");
	return next(clock == CLOCK_THREAD_CPUTIME_ID ? CLOCK_MONOTONIC : clock, event, timer);
}
