#include "language/jit/jit_process.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "collect/os/procfs.h"

#include <errno.h>
#include <fcntl.h>

enum {
	MOST_PROC_FILE_BYTES = 1 << 20,
	FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC,
};

// A process that is gone before it is first looked at was one that lived only a moment.
#define LONGEST_UNSEEN_LIFE_NS (2 * NS_PER_SECOND)

static void read_identity(struct jit_process *process)
{
	scoped(buffer) struct buffer text = {0};
	scoped_free char *path = xasprintf("/proc/%d/status", process->pid);
	error_free(read_file(path, MOST_PROC_FILE_BYTES, &text));
	char *status = buffer_text(&text); // "" if the process is gone
	char *at = strstr(status, "\nUid:");
	for (size_t i = 0; at && i < COUNT_OF(process->users); i++)
		process->users[i] = (uid_t)strtoul(i ? at : at + strlen("\nUid:"), &at, 10);
	// One number for each namespace, the innermost last.
	at = strstr(status, "\nNSpid:");
	for (at = at ? strchr(at, '\t') : NULL; at && *at == '\t';)
		process->own_pid = (pid_t)strtol(at, &at, 10);
}

void jit_process_init(struct jit_process *process, pid_t pid, struct trace_writer *trace,
		      uint32_t module)
{
	uid_t user = geteuid();
	*process = (struct jit_process){
		pid, pid, {user, user, user, user}, .trace = trace, .module = module};
	read_identity(process);
	struct task_status status;
	process->started_ns = procfs_status(pid, pid, &status)
				      ? status.started_ns
				      : monotonic_ns() - LONGEST_UNSEEN_LIFE_NS;
	scoped_free char *root = xasprintf("/proc/%d/root", pid);
	process->root_fd = open(root, FOLDER_FLAGS);
	if (process->root_fd < 0)
		process->root_fd = open("/", FOLDER_FLAGS);
	// Mounts come apart when a namespace ends, so its /tmp cannot be looked up afterwards.
	process->tmp_fd = openat(process->root_fd, "tmp", FOLDER_FLAGS | O_NOFOLLOW);
}

void jit_process_deinit(struct jit_process *process)
{
	close_fd(&process->root_fd);
	close_fd(&process->tmp_fd);
	error_free(process->warning);
}

void jit_process_warn(struct jit_process *process, struct error *warning)
{
	if (process->warning)
		error_free(warning);
	else
		process->warning =
			error_with_prefix(warning, "JIT code of process %d", process->pid);
}

static bool runs_as(const struct jit_process *process, uid_t user)
{
	for (size_t i = 0; i < COUNT_OF(process->users); i++) {
		if (process->users[i] == user)
			return true;
	}
	return false;
}

static const char *objection_to(struct jit_process *process, const struct stat *status)
{
	if (S_ISLNK(status->st_mode) || status->st_nlink > 1)
		return "it is a link";
	if (!S_ISREG(status->st_mode))
		return "it is not a regular file";
	if (status->st_uid == 0 || runs_as(process, status->st_uid))
		return NULL;
	read_identity(process); // servers change their user after they start
	return runs_as(process, status->st_uid) ? NULL : "it belongs to another user";
}

// A descriptor that only names the file, so that no device or FIFO is opened; -1 with errno set.
static int locate(const struct jit_process *process, const char *path)
{
	bool in_tmp = process->tmp_fd >= 0 && starts_with(path, "/tmp/");
	scoped_free char *steps = xstrdup(in_tmp ? path + strlen("/tmp/") : path);
	int start = in_tmp ? process->tmp_fd : process->root_fd, fd = start;
	char *rest;
	for (char *step = strtok_r(steps, "/", &rest); step && fd >= 0;
	     step = strtok_r(NULL, "/", &rest)) {
		int folder = fd;
		fd = openat(folder, step, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (folder != start)
			close(folder);
	}
	return fd == start ? -1 : fd;
}

int jit_process_open(struct jit_process *process, const char *path)
{
	scoped_fd int found = locate(process, path);
	struct stat status;
	int fd = -1;
	if (found >= 0 && fstat(found, &status) == 0) {
		const char *objection = objection_to(process, &status);
		if (objection) {
			jit_process_warn(
				process,
				error_with_hint(error_new("%s was not read: %s", path, objection),
						"remove it, and run the program again"));
			return -1;
		}
		scoped_free char *again = xasprintf("/proc/self/fd/%d", found);
		fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	}
	if (fd < 0 && errno != ENOENT)
		jit_process_warn(process, error_from_errno(errno, "cannot read %s", path));
	return fd;
}

void jit_process_write(struct jit_process *process, struct trace_symbol symbol, struct bytes name)
{
	if (!symbol.size || symbol.size > UINT64_MAX - symbol.start || !name.size)
		return;
	// A ring buffer has a bound of its own, which gives up the oldest.
	if (!trace_is_ring(process->trace) && process->symbol_count++ == JIT_MOST_SYMBOLS)
		jit_process_warn(process,
				 error_new("only the first %d names were kept", JIT_MOST_SYMBOLS));
	if (process->symbol_count > JIT_MOST_SYMBOLS)
		return;
	scoped_free char *text =
		xstrndup((const char *)name.data, MIN(name.size, JIT_MOST_NAME_BYTES));
	symbol.module = process->module;
	symbol.name = text;
	trace_write(process->trace, &(struct trace_record){TRACE_SYMBOL, .symbol = symbol});
}

int64_t jit_modified_ns(const struct stat *status)
{
	// A file's owner can set any time, even one that would overflow.
	int64_t seconds = CLAMP(status->st_mtim.tv_sec, 0, INT64_MAX / NS_PER_SECOND / 2);
	int64_t age_ns =
		clock_read_ns(CLOCK_REALTIME) - seconds * NS_PER_SECOND - status->st_mtim.tv_nsec;
	return monotonic_ns() - age_ns;
}
