#include "collect/session/launch.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/os/targets.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define KILL_AFTER_NS (5 * NS_PER_SECOND)
#define TERMINATION_POLL_NS (2 * NS_PER_MS)

struct failure {
	int errnum;
	bool at_chdir;
};

static int64_t children_cpu_ns(void)
{
	struct rusage usage = {0};
	getrusage(RUSAGE_CHILDREN, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static bool has_children(void)
{
	siginfo_t info;
	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static void list_descendants(struct pids *pids)
{
	pids->count = 0;
	if (!has_children())
		return;
	vec_push(pids, getpid());
	procfs_add_descendants(pids);
	pids->items[0] = pids->items[--pids->count];
}

char *launch_find_program(const char *name)
{
	const char *search_path = getenv("PATH");
	if (strchr(name, '/') || !search_path)
		return realpath(name, NULL);
	scoped_free char *folders = xstrdup(search_path);
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		scoped_free char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
		if (access(path, X_OK) == 0)
			return realpath(path, NULL);
	}
	return NULL;
}

// A relative path means the folder that Kelvin was started in, if the program is there.
static char *path_to_run(const struct launch *launch)
{
	const char *name = launch->program[0];
	scoped_free char *here = getcwd(NULL, 0);
	if (launch->working_dir && here && strchr(name, '/') && *name != '/' && !access(name, F_OK))
		return xasprintf("%s/%s", here, name);
	return xstrdup(name);
}

static void __attribute__((noreturn))
become_program(const struct launch *launch, const char *path, char *const *variables,
	       const struct inheritance *inheritance)
{
	char go;
	struct failure failure = {0};
	if (read(launch->gate_fd, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	signals_restore(inheritance);
	for (; *variables; variables++)
		putenv(*variables);
	failure.at_chdir = launch->working_dir && chdir(launch->working_dir);
	if (!failure.at_chdir)
		execvp(path, launch->program);
	failure.errnum = errno;
	(void)!write(launch->gate_fd, &failure, sizeof(failure));
	_exit(EXIT_FAILURE);
}

struct error *launch_prepare(struct launch *launch, char *const *program, const char *working_dir,
			     char *const *variables, const struct inheritance *inheritance)
{
	*launch = (struct launch){.gate_fd = -1, .program = program, .working_dir = working_dir};
	launch->children_cpu_before_ns = children_cpu_ns();
	list_descendants(&launch->strangers);
	// Orphans then come to Kelvin, which can count their time, wait for them and end them.
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	scoped_free char *path = path_to_run(launch);
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_with_hint(error_from_errno(errno, "cannot start the program"),
				       "raise 'ulimit -n'");
	pid_t pid = fork();
	int errnum = errno;
	close(ends[pid != 0]);
	launch->gate_fd = ends[pid == 0];
	if (pid == 0)
		become_program(launch, path, variables, inheritance);
	if (pid < 0)
		return error_with_hint(error_from_errno(errnum, "cannot start the program"),
				       "raise 'ulimit -u'");
	launch->pid = pid;
	return NULL;
}

static struct error *explain_failure(const struct launch *launch, struct failure failure)
{
	if (failure.at_chdir)
		return error_with_hint(error_from_errno(failure.errnum,
							"cannot enter the folder %s",
							launch->working_dir),
				       "correct -app-working-dir");
	const char *name = launch->program[0];
	scoped_free char *quoted = shell_quote(name);
	struct error *err = error_from_errno(failure.errnum, "cannot run %s", quoted);
	struct stat file;
	bool exists = stat(name, &file) == 0, has_path = strchr(name, '/');
	if (exists && S_ISDIR(file.st_mode))
		return error_with_hint(err, "it is a folder: name a program");
	if (exists && !has_path)
		return error_with_hint(err, "this folder is not in PATH: write ./%s", quoted);
	if (exists && failure.errnum == ENOENT)
		return error_with_hint(err,
				       "the file exists, but not the interpreter that it names: "
				       "see 'file %s', and check a script for CRLF line ends",
				       quoted);
	if (exists && failure.errnum == EACCES)
		return error_with_hint(err, "run 'chmod +x %s', or move it off a noexec mount",
				       quoted);
	if (!has_path)
		return error_with_hint(err, "it is not in PATH: install it, or give its path");
	return error_with_hint(err, "check the path, or build the program first");
}

struct error *launch_release(struct launch *launch)
{
	struct failure failure;
	send(launch->gate_fd, "", 1, MSG_NOSIGNAL);
	// An exec that succeeds closes the other end.
	ssize_t got = TEMP_FAILURE_RETRY(read(launch->gate_fd, &failure, sizeof(failure)));
	if (got == sizeof(failure))
		return explain_failure(launch, failure);
	close_fd(&launch->gate_fd);
	return NULL;
}

void launch_deinit(struct launch *launch)
{
	bool never_ran = launch->gate_fd >= 0 && launch->pid > 0;
	close_fd(&launch->gate_fd);
	if (never_ran)
		waitpid(launch->pid, NULL, 0);
	vec_deinit(&launch->strangers);
}

// The stops of traced threads show here too, and belong to the sampler.
static pid_t next_ended_child(void)
{
	siginfo_t info = {0};
	waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
	return info.si_code == CLD_TRAPPED ? 0 : info.si_pid;
}

bool launch_has_news(void)
{
	return next_ended_child();
}

void launch_reap_stranger(struct launch *launch, pid_t pid)
{
	int64_t before_ns = children_cpu_ns();
	waitpid(pid, NULL, __WALL);
	launch->children_cpu_before_ns += children_cpu_ns() - before_ns;
}

void launch_reap(struct launch *launch)
{
	for (pid_t pid; (pid = next_ended_child());) {
		int status = 0;
		if (pids_contain(&launch->strangers, pid))
			launch_reap_stranger(launch, pid);
		else
			waitpid(pid, &status, __WALL);
		if (pid == launch->pid && !launch->has_exited) {
			launch->has_exited = true;
			launch->status = status;
		}
	}
}

void launch_survivors(const struct launch *launch, struct pids *pids)
{
	scoped_vec struct pids all = {0}, strangers = {0};
	list_descendants(&all);
	targets_expand(&launch->strangers, launch->strangers.count, &strangers);
	pids->count = 0;
	vec_for_each(pid, &all) {
		if (!pids_contain(&strangers, *pid))
			vec_push(pids, *pid);
	}
}

static bool all_end_within(struct launch *launch, int64_t wait_ns, struct pids *survivors)
{
	for (int64_t end_ns = monotonic_ns() + wait_ns;; sleep_ns(TERMINATION_POLL_NS)) {
		launch_reap(launch);
		launch_survivors(launch, survivors);
		if (!survivors->count || monotonic_ns() >= end_ns)
			return !survivors->count;
	}
}

bool launch_terminate(struct launch *launch, int64_t grace_ns)
{
	scoped_vec struct pids survivors = {0};
	all_end_within(launch, grace_ns, &survivors);
	vec_for_each(pid, &survivors) {
		kill(*pid, SIGTERM);
		kill(*pid, SIGCONT);
	}
	if (all_end_within(launch, KILL_AFTER_NS, &survivors))
		return false;
	// They may still be forking, and one that has changed its user cannot be killed at all.
	int attempts = 10;
	do {
		vec_for_each(pid, &survivors)
			kill(*pid, SIGKILL);
	} while (!all_end_within(launch, 100 * NS_PER_MS, &survivors) && --attempts);
	return true;
}

int64_t launch_cpu_ns(const struct launch *launch)
{
	return children_cpu_ns() - launch->children_cpu_before_ns;
}
