#include "collect/os/targets.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "collect/os/container.h"
#include "collect/os/platform.h"

#include <limits.h>
#include <sys/stat.h>

static const char *way_out_of_namespace(void)
{
	return has_own_pid_namespace()
		       ? "; for one outside this container, start that with '--pid=container:NAME' "
			 "or '--pid=host' (Kubernetes: 'kubectl debug --target=NAME')"
		       : "";
}

struct error *targets_by_pid(pid_t pid, struct pids *roots)
{
	pid_t process = (pid_t)procfs_status_number(pid, pid, "Tgid", 0);
	if (!process || process == getpid())
		return error_with_hint(
			error_new("there is no process with PID %d", pid),
			"find its PID with 'ps -e', or name it with -target-process%s",
			way_out_of_namespace());
	vec_push(roots, process);
	return NULL;
}

static bool names_path(const char *name, const char *path)
{
	return path && strcmp(name, strchr(name, '/') ? path : path_basename(path)) == 0;
}

static bool has_name(pid_t pid, const char *short_name, const char *name)
{
	scoped_free char *program = procfs_executable(pid);
	if (strcmp(name, short_name) == 0 || names_path(name, program))
		return true;
	// A link or a script shows its whole name only on the command line, maybe after options.
	char words[2 * PATH_MAX] = {0};
	if (strncmp(path_basename(name), short_name, TASK_NAME_BYTES - 1) != 0 ||
	    !procfs_read(pid, pid, "cmdline", words, sizeof(words) - 1))
		return false;
	const char *word = words;
	for (int i = 0; i < 3 && *word; i++, word += strlen(word) + 1) {
		if (names_path(name, word))
			return true;
	}
	// A server that rewrites its title keeps only the name's start, or puts a colon after it.
	size_t length = strlen(name);
	return strncmp(words, name, length) == 0 && strchr(": ", words[length]);
}

struct error *targets_by_name(const char *name, struct pids *roots)
{
	scoped_free char *real_path = strchr(name, '/') ? realpath(name, NULL) : NULL;
	scoped(intern_pool) struct intern_pool names = {0};
	scoped_vec struct pids all = {0};
	struct suggestion suggestion = {path_basename(name)};
	procfs_processes(&all);
	vec_for_each(pid, &all) {
		struct task_status status;
		if (*pid == getpid() || !procfs_status(*pid, *pid, &status))
			continue;
		if (has_name(*pid, status.name, name) ||
		    (real_path && has_name(*pid, status.name, real_path)))
			vec_push(roots, *pid);
		suggestion_offer(&suggestion, intern_string(&names, status.name));
	}
	if (roots->count)
		return NULL;
	struct error *err = error_new("no running process is named '%s'", name);
	return suggestion.nearest
		       ? error_with_hint(err, "did you mean '%s'?", suggestion.nearest)
		       : error_with_hint(err, "list the names with 'ps -e', or use -target-pid%s",
					 way_out_of_namespace());
}

void targets_expand(const struct pids *roots, bool follow_children, struct pids *all)
{
	all->count = 0;
	vec_for_each(pid, roots)
		vec_push(all, *pid);
	if (follow_children)
		procfs_add_descendants(all);
}

struct error *targets_explain_refusal(pid_t pid, int errnum)
{
	struct task_status status = {0};
	procfs_status(pid, pid, &status);
	struct error *err =
		error_from_errno(errnum, "cannot attach to %s (PID %d)", status.name, pid);
	scoped_free char *capability = cure_by_holding("SYS_PTRACE");
	if (geteuid() == 0)
		return error_with_hint(err, "%s, or let Kelvin start the program", capability);
	scoped_free char *or_else = xasprintf("; in a container, %s", capability);
	scoped_free char *path = xasprintf("/proc/%d", pid);
	struct stat folder;
	if (stat(path, &folder) == 0 && folder.st_uid != geteuid()) {
		scoped_free char *owner = user_name(folder.st_uid);
		return error_with_hint(err, "it belongs to %s: run Kelvin with sudo%s", owner,
				       if_contained(or_else));
	}
	return error_with_hint(err, "run Kelvin with sudo, or let Kelvin start the program%s",
			       if_contained(or_else));
}

void refusals_deinit(struct refusals *refusals)
{
	vec_deinit(&refusals->pids);
	error_free(refusals->first);
}

void refusals_add(struct refusals *refusals, pid_t pid, struct error *why)
{
	vec_push(&refusals->pids, pid);
	if (refusals->first)
		error_free(why);
	else
		refusals->first = why;
}

struct error *refusals_conclude(struct refusals *refusals, size_t attached,
				const struct listener *listener)
{
	if (!attached && refusals->first)
		return take_pointer(&refusals->first);
	if (!attached)
		return error_with_hint(error_new("the target ended before Kelvin could attach"),
				       "let Kelvin start it: 'kelvin -- PROGRAM'");
	if (refusals->first)
		tell(listener, MESSAGE_WARNING, "left out %zu of the processes: %s; %s",
		     refusals->pids.count, refusals->first->message, refusals->first->hint);
	return NULL;
}
