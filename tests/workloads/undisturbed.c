/* Traps samplers that change what a program's calls return, or meet its own signals. Each part
 * works in work() and prints what it saw. Right answer: the output of a run alone, all zeros. */
#include "truth.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>

#define PART_SECONDS 0.05
enum { BLOCK_BYTES = 8 << 20, TINY_BYTES = 2048, MARK = 0x5a };
static char block[BLOCK_BYTES];
static volatile sig_atomic_t handled;

NAMED void work(void)
{
	for (double end = cpu_now() + PART_SECONDS; cpu_now() < end;)
		BURN(spins(0.0005));
}

NAMED long short_reads(const char *path, size_t size)
{
	long count = 0;
	int fd = open(path, O_RDONLY);
	for (double end = cpu_now() + PART_SECONDS; cpu_now() < end;)
		count += read(fd, block, size) != (ssize_t)size;
	close(fd);
	return count;
}

NAMED long short_writes(void)
{
	int ends[2];
	long count = 0;
	CHECK(pipe(ends) == 0);
	if (fork() == 0) {
		close(ends[1]);
		while (read(ends[0], block, sizeof block) > 0)
			continue;
		_exit(0);
	}
	for (double end = cpu_now() + PART_SECONDS; cpu_now() < end;)
		count += write(ends[1], block, sizeof block) != sizeof block;
	close(ends[0]);
	close(ends[1]);
	wait(NULL);
	return count;
}

/* As the workers of most thread pools do. */
NAMED void *with_all_blocked(void *unused)
{
	(void)unused;
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	work();
	return (void *)(long)(sigtimedwait(&all, NULL, &(struct timespec){0}) > 0);
}

static void note_signal(int number)
{
	handled = number;
}

NAMED long with_all_handled(void (*handler)(int))
{
	for (int number = 1; number <= SIGRTMAX; number++)
		signal(number, handler);
	handled = 0;
	work();
	return handled;
}

NAMED long with_own_profiler(void)
{
	signal(SIGPROF, note_signal);
	setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
	work();
	setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
	return handled != SIGPROF;
}

NAMED void *until_cancelled(void *unused)
{
	for (;;) {
		work();
		pause();
	}
	return unused;
}

/* libc does both with signals of its own. */
NAMED long with_libcs_signals(void)
{
	pthread_t thread;
	void *result;
	CHECK(pthread_create(&thread, NULL, until_cancelled, NULL) == 0);
	long failures = setuid(getuid()) != 0;
	work();
	CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
	return failures + (result != PTHREAD_CANCELED);
}

NAMED int in_c11_thread(void *unused)
{
	(void)unused;
	work();
	return -7;
}

/* What lies below the stack pointer, as the end of a fiber's stack would, is left alone. */
NAMED long overwritten_below(void)
{
	volatile char *low = (char *)__builtin_frame_address(0) - 8192;
	for (int i = 0; i < 7168; i++)
		low[i] = MARK;
	BURN(spins(PART_SECONDS));
	long count = 0;
	for (int i = 0; i < 7168; i++)
		count += low[i] != MARK;
	return count;
}

/* No signal fits on it, but the thread expects none. */
NAMED void *with_tiny_signal_stack(void *unused)
{
	(void)unused;
	static char tiny[TINY_BYTES];
	sigaltstack(&(stack_t){tiny, 0, sizeof tiny}, NULL);
	work();
	return (void *)(long)(memcmp(tiny, tiny + 1, sizeof tiny - 1) != 0);
}

NAMED long in_forked_child(void)
{
	int status = 0;
	if (fork() == 0) {
		work();
		_exit(0);
	}
	wait(&status);
	return status;
}

static long in_thread(void *(*routine)(void *))
{
	pthread_t thread;
	void *result;
	CHECK(pthread_create(&thread, NULL, routine, NULL) == 0);
	CHECK(pthread_join(thread, &result) == 0);
	return (long)result;
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	thrd_t thread;
	int result = 0;
	truth("count", "zero", short_reads("/dev/zero", sizeof block));
	truth("count", "urandom", short_reads("/dev/urandom", sizeof block / 8));
	truth("count", "pipe", short_writes());
	truth("count", "blocked", in_thread(with_all_blocked));
	truth("count", "handled", with_all_handled(note_signal) + with_all_handled(SIG_DFL));
	truth("count", "profiler", with_own_profiler());
	CHECK(thrd_create(&thread, in_c11_thread, NULL) == 0 && thrd_join(thread, &result) == 0);
	truth("count", "c11", result + 7);
	truth("count", "below", overwritten_below());
	truth("count", "tiny", in_thread(with_tiny_signal_stack));
	truth("count", "fork", in_forked_child());
	truth("count", "libc", with_libcs_signals());
	return truth_done();
}
