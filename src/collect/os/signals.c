#include "collect/os/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t interrupts(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	return set;
}

// A blocked signal would be queued even though it is ignored.
static void leave_if_ignored(sigset_t *set, int number)
{
	struct sigaction action;
	if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
		sigdelset(set, number);
}

struct error *signals_take(bool has_program, struct inheritance *inheritance, int *fd)
{
	sigset_t wanted = interrupts();
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGHUP);
	leave_if_ignored(&wanted, SIGHUP);
	// Scripts start an attach with &, which ignores SIGINT, and then stop it with that signal.
	if (has_program) {
		leave_if_ignored(&wanted, SIGINT);
		leave_if_ignored(&wanted, SIGTERM);
	}
	sigset_t blocked = wanted;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, &inheritance->blocked);
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
	*fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	return *fd < 0 ? error_from_errno(errno, "cannot watch for signals") : NULL;
}

void signals_restore(const struct inheritance *inheritance)
{
	sigaction(SIGCHLD, &inheritance->on_child, NULL);
	sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
}

int signals_read(int fd, bool *from_terminal)
{
	int number = 0;
	for (struct signalfd_siginfo info; read(fd, &info, sizeof(info)) > 0;) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		number = (int)info.ssi_signo;
		*from_terminal = info.ssi_code == SI_KERNEL;
	}
	return number;
}

void signals_release(int fd)
{
	bool from_terminal;
	sigset_t set = interrupts();
	signals_read(fd, &from_terminal);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}
