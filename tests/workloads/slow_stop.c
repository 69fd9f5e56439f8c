/* Stops twice by SIGTSTP and exits with 7. The second time it signals its whole job, and is then
 * held up before it stops, as it might be on a busy machine.
 * With -DSHIM it is preloaded into Kelvin, and holds that up from its first stop to that signal. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define SENT "sent"

#ifdef SHIM
int raise(int number)
{
	typeof(raise) *next = dlsym(RTLD_NEXT, "raise");
	int failure = next(number);
	while (number == SIGTSTP && access(SENT, F_OK))
		usleep(1000);
	return failure;
}
#else
int main(void)
{
	sigset_t stop;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	kill(getpid(), SIGTSTP);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	kill(0, SIGTSTP);
	creat(SENT, 0600);
	usleep(300000);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	return 7;
}
#endif
