#include "collect/sampler/ptrace_stop.h"

#include "base/cleanup.h"
#include "collect/os/container.h"
#include "collect/os/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum stop_state { STOP_PENDING, STOP_REACHED, STOP_GONE };

// For the signal handler.
static const struct tracer *volatile seizing_tracer;

void tracer_deinit(struct tracer *tracer)
{
	vec_for_each(stop, &tracer->stops)
		free(*stop);
	vec_deinit(&tracer->stops);
}

// With the news left uncollected, the kernel delivers the signal even if Kelvin is killed.
static bool peek(pid_t tid, siginfo_t *info)
{
	*info = (siginfo_t){0};
	return waitid(P_PID, (id_t)tid, info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static void reap(const struct thread_stop *stop)
{
	if (stop->tid != stop->pid || !stop->is_in_own_child)
		waitpid(stop->tid, NULL, WNOHANG | __WALL);
}

static void reap_the_dead(int number)
{
	(void)number;
	int errnum = errno;
	vec_for_each(stop, &seizing_tracer->stops) {
		siginfo_t info;
		if (peek((*stop)->tid, &info) && info.si_pid && info.si_code != CLD_TRAPPED)
			reap(*stop);
	}
	errno = errnum;
}

// An exec holds the lock that seizing needs until the process's other threads are gone, and one
// that is traced goes only when its tracer reaps it. So their deaths must interrupt the call.
static bool seize_beside_others(const struct tracer *tracer, pid_t tid)
{
	sigset_t child, blocked;
	struct sigaction before;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	seizing_tracer = tracer;
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap_the_dead}, &before);
	pthread_sigmask(SIG_UNBLOCK, &child, &blocked);
	bool is_seized = ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0;
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	sigaction(SIGCHLD, &before, NULL);
	// The handler may have taken news that the caller waits for.
	raise(SIGCHLD);
	return is_seized;
}

void tracer_request(struct tracer *tracer, struct thread_stop *stop)
{
	if (tracer->stops.count ? !seize_beside_others(tracer, stop->tid)
				: ptrace(PTRACE_SEIZE, stop->tid, NULL, NULL)) {
		free(stop);
		return;
	}
	ptrace(PTRACE_INTERRUPT, stop->tid, NULL, NULL);
	vec_push(&tracer->stops, stop);
}

bool tracer_holds(const struct tracer *tracer, pid_t tid)
{
	vec_for_each(stop, &tracer->stops) {
		if ((*stop)->tid == tid)
			return true;
	}
	return false;
}

static enum stop_state poll_stop(struct thread_stop *stop)
{
	siginfo_t info;
	// A thread that executes a program takes over the number of its process.
	if (!peek(stop->tid, &info) && !peek(stop->tid = stop->pid, &info))
		return STOP_GONE;
	// So that number may now be of a thread that is not traced.
	if (!info.si_pid)
		return stop->tid == stop->pid && ptrace(PTRACE_INTERRUPT, stop->tid, NULL, NULL)
			       ? STOP_GONE
			       : STOP_PENDING;
	if (info.si_code != CLD_TRAPPED) {
		reap(stop);
		return STOP_GONE;
	}
	stop->signal = info.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_status;
	bool is_own_stop = info.si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP);
	return cpu_read_stopped_thread(stop, is_own_stop) ? STOP_REACHED : STOP_PENDING;
}

void tracer_serve(struct tracer *tracer, void (*visit)(void *, const struct thread_stop *),
		  void *context)
{
	size_t kept = 0;
	vec_for_each(entry, &tracer->stops) {
		struct thread_stop *stop = *entry;
		enum stop_state state = poll_stop(stop);
		if (state == STOP_REACHED) {
			visit(context, stop);
			// It fails for a thread that was killed meanwhile, and must be reaped.
			if (ptrace(PTRACE_DETACH, stop->tid, NULL, (void *)(intptr_t)stop->signal))
				state = STOP_PENDING;
		}
		if (state == STOP_PENDING)
			tracer->stops.items[kept++] = stop;
		else
			free(stop);
	}
	tracer->stops.count = kept;
}

struct error *ptrace_explain_refusal(pid_t pid, int errnum)
{
	struct error *err = targets_explain_refusal(pid, errnum);
	if (procfs_is_traced(pid))
		return error_with_hint(err, "a debugger or tracer holds it: detach that first");
	if (geteuid() != 0 && !is_contained() && kernel_setting("yama/ptrace_scope", 0) > 0)
		return error_with_hint(err, "run 'sudo sysctl kernel.yama.ptrace_scope=0', run "
					    "Kelvin with sudo, or let Kelvin start the program");
	return err;
}

struct error *ptrace_check(void)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return error_from_errno(errno, "cannot make a pipe");
	pid_t child = fork();
	if (child == 0) {
		close(ends[1]);
		_exit(read(ends[0], ends, 1) != 0);
	}
	int errnum = child < 0 || ptrace(PTRACE_SEIZE, child, NULL, NULL) ? errno : 0;
	close(ends[0]);
	close(ends[1]);
	if (child > 0)
		waitpid(child, NULL, 0);
	scoped_free char *capability = cure_by_opening_filter("SYS_PTRACE");
	return errnum ? error_with_hint(error_from_errno(errnum, "ptrace is refused"),
					"%s, or run Kelvin as root", capability)
		      : NULL;
}
