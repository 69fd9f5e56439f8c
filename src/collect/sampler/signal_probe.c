#include "collect/sampler/signal_probe.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define LONGEST_TRIAL_NS (500 * NS_PER_MS)
// A pending signal cuts a read of /dev/zero short. One tick in a thousand falls between two reads.
enum { WANTED_SIGNALS = 3, PIECES = 256, PIECE_BYTES = 64 << 10 };
// Any other verdict is an errno value.
enum { HARMLESS = 0, INTERRUPTS = -1, NEVER_FIRES = -2 };

static volatile sig_atomic_t signal_count;

static void count_signal(int number)
{
	(void)number;
	signal_count++;
}

static int read_under_timer(void)
{
	static char piece[PIECE_BYTES];
	struct iovec pieces[PIECES];
	for (size_t i = 0; i < PIECES; i++)
		pieces[i] = (struct iovec){piece, sizeof(piece)};
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGURG, count_signal);
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
	struct itimerspec times = {timespec_of(NS_PER_MS), timespec_of(NS_PER_MS)};
	timer_t timer;
	scoped_fd int zero = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	if (zero < 0 || timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) ||
	    timer_settime(timer, 0, &times, NULL))
		return errno;
	while (signal_count < WANTED_SIGNALS) {
		if (readv(zero, pieces, PIECES) != (ssize_t)PIECES * PIECE_BYTES)
			return INTERRUPTS;
		if (own_cpu_ns() > LONGEST_TRIAL_NS)
			return NEVER_FIRES;
	}
	return HARMLESS;
}

struct error *signal_probe(void)
{
	int ends[2], verdict = NEVER_FIRES;
	if (pipe2(ends, O_CLOEXEC))
		return error_from_errno(errno, "cannot make a pipe");
	scoped_fd int answer = ends[0];
	pid_t child = fork();
	if (child == 0) {
		verdict = read_under_timer();
		_exit(write(ends[1], &verdict, sizeof(verdict)) < 0);
	}
	int errnum = errno;
	close(ends[1]);
	if (child < 0)
		return error_from_errno(errnum, "cannot start a child");
	TEMP_FAILURE_RETRY(read(answer, &verdict, sizeof(verdict)));
	waitpid(child, NULL, 0);
	if (verdict == INTERRUPTS)
		return error_new("this kernel lets a timer's signal interrupt system calls, as "
				 "those before Linux 5.10 do");
	if (verdict == NEVER_FIRES)
		return error_new("timers on a thread's CPU time do not fire here");
	return verdict ? error_from_errno(verdict, "cannot try a timer on a thread's CPU time")
		       : NULL;
}
