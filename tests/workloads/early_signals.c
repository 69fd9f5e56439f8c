/* Preloaded, it makes a timer on a thread's CPU time signal in the middle of a long read, as
 * kernels before 5.10 do. The wall clock stands in for that time, but only during the read:
 * otherwise it would go on while the thread waits for a CPU. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static timer_t early_timer;
static int has_timer;

int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
	typeof(timer_create) *next = dlsym(RTLD_NEXT, "timer_create");
	if (clock == CLOCK_THREAD_CPUTIME_ID)
		has_timer = next(CLOCK_MONOTONIC, event, &early_timer) == 0;
	return next(clock, event, timer);
}

ssize_t readv(int fd, const struct iovec *pieces, int count)
{
	if (has_timer)
		timer_settime(early_timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000},
			      NULL);
	return syscall(SYS_readv, fd, pieces, count);
}
