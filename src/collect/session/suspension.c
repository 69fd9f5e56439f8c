#include "collect/session/suspension.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define WATCH_PERIOD_NS (10 * NS_PER_MS)
// For a program to act on a signal to its job. One that runs on after that has declined to stop.
#define JOB_SETTLING_NS NS_PER_SECOND

// A shell with job control gives each job a process group, while a script keeps them in its own.
static bool is_own_job(void)
{
	return getpgid(getppid()) != getpgrp() && getsid(getppid()) == getsid(0);
}

static void defer_ctrl_z(struct suspension *suspension, bool defers)
{
	if (defers == suspension->defers_ctrl_z)
		return;
	bool was_ignored = signal(SIGTSTP, defers ? SIG_IGN : SIG_DFL) == SIG_IGN;
	// If Kelvin was started with it ignored, there is nothing to undo.
	suspension->defers_ctrl_z = defers && !was_ignored;
}

void suspension_end(struct suspension *suspension)
{
	defer_ctrl_z(suspension, false);
}

// The signal that has stopped or continued a child, as `options` ask; or 0.
static int news_of(pid_t pid, int options)
{
	siginfo_t info = {0};
	waitid(P_PID, (id_t)pid, &info, options | WNOHANG);
	return info.si_code == CLD_TRAPPED ? 0 : info.si_status;
}

// Reads a thread's open `stat` file, with no calls that a forked child must avoid.
static bool is_stopped(int stat_fd)
{
	char text[128] = "";
	const char *name_end =
		pread(stat_fd, text, sizeof(text) - 1, 0) > 0 ? strrchr(text, ')') : NULL;
	return name_end && strncmp(name_end, ") T", strlen(") T")) == 0;
}

// Of any thread that is stopped, since the first may have exited. -1 if a debugger has them all.
static int open_stopped_thread(pid_t pid)
{
	scoped_vec struct pids tids = {0};
	procfs_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		char path[64];
		snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, *tid);
		scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
		if (is_stopped(fd))
			return take_fd(&fd);
	}
	return -1;
}

// Since the last call. Each of these signals discards its opposite, but one of them stays pending.
static bool was_job_signalled(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGCONT);
	sigaddset(&set, SIGTSTP);
	sigaddset(&set, SIGTTIN);
	sigaddset(&set, SIGTTOU);
	return sigtimedwait(&set, NULL, &(struct timespec){0}) > 0;
}

// A signal to the whole job reaches Kelvin too. After `fg` the program may stop the job again at
// once, and Kelvin before itself. To continue Kelvin then would show the shell one stop as two.
static void __attribute__((noreturn)) watch(pid_t kelvin, int stat_fd)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	// Kelvin may not have stopped yet, so one signal would not do.
	for (int64_t settled_ns = 0; getppid() == kelvin; sleep_ns(WATCH_PERIOD_NS)) {
		// In this order: the newest member of a group gets its signals first.
		bool has_gone_on = !is_stopped(stat_fd);
		if (was_job_signalled())
			settled_ns = monotonic_ns() + JOB_SETTLING_NS;
		else if (has_gone_on && monotonic_ns() >= settled_ns)
			kill(kelvin, SIGCONT);
	}
	_exit(EXIT_SUCCESS);
}

// A stopped Kelvin cannot notice that the program alone was continued or killed. This child does.
static pid_t start_watcher(int stat_fd)
{
	sigset_t all, before;
	sigfillset(&all);
	// The job may be continued before the child first runs.
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t kelvin = getpid(), pid = fork();
	if (pid == 0)
		watch(kelvin, stat_fd);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return pid;
}

// By the same signal, which the shell names.
static void stop_self(int number)
{
	struct sigaction before;
	bool was_set = !sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
	raise(number);
	if (was_set)
		sigaction(number, &before, NULL);
}

static void stop_with(struct launch *launch, int number)
{
	scoped_fd int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	pid_t foreground = tcgetpgrp(terminal), group = getpgid(launch->pid);
	// A script that stops the program goes on to send commands, and Kelvin must answer them. So
	// SIGSTOP, the tool of scripts, is passed only to a shell that waits for its terminal.
	bool holds_terminal = foreground == getpgrp() || foreground == group;
	if (number == SIGSTOP ? !holds_terminal || !is_own_job() : terminal < 0 && !is_own_job())
		return;
	scoped_fd int stat_fd = open_stopped_thread(launch->pid);
	pid_t watcher = stat_fd < 0 ? -1 : start_watcher(stat_fd);
	if (watcher < 0)
		return;
	// With this stop taken, any news means that it was continued, though it may stop again.
	if (news_of(launch->pid, WSTOPPED))
		stop_self(number);
	kill(watcher, SIGKILL);
	launch_reap_stranger(launch, watcher);
	if (!is_stopped(stat_fd) || news_of(launch->pid, WSTOPPED | WCONTINUED | WNOWAIT))
		return;
	// A program with a group of its own, such as a shell, gets nothing from `fg`.
	if (foreground == group && tcgetpgrp(terminal) == getpgrp())
		tcsetpgrp(terminal, group);
	kill(group == launch->pid ? -group : launch->pid, SIGCONT);
}

void suspension_follow(struct suspension *suspension, struct launch *launch)
{
	defer_ctrl_z(suspension,
		     !launch->has_exited && is_own_job() && getpgid(launch->pid) == getpgrp());
	int number = launch->has_exited ? 0 : news_of(launch->pid, WSTOPPED | WNOWAIT);
	if (number)
		stop_with(launch, number);
}
