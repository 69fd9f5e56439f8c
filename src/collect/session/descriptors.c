#include "collect/session/descriptors.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "collect/os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

// Its number must stay taken, or the next file to be opened would get it.
static void leave(int fd)
{
	scoped_fd int nothing = open("/", O_PATH | O_CLOEXEC);
	dup2(nothing, fd);
}

void descriptors_leave_streams(bool keeps_stdout)
{
	leave(STDIN_FILENO);
	if (!keeps_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
}

void descriptors_leave_all(bool keeps_stdout)
{
	descriptors_leave_streams(keeps_stdout);
	scoped(strings) struct strings names = list_folder("/proc/self/fd");
	vec_for_each(name, &names) {
		int fd = (int)strtol(*name, NULL, 10);
		if (fd > STDERR_FILENO && !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
			close(fd);
	}
}

bool descriptors_are_merged(void)
{
	struct stat out, err;
	return !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &err) &&
	       (S_ISFIFO(out.st_mode) || S_ISSOCK(out.st_mode)) && file_is_same(&out, &err);
}

static bool has_closed(pid_t pid, int fd)
{
	char path[64];
	struct stat link;
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
	return lstat(path, &link) && errno == ENOENT;
}

bool descriptors_were_closed_by(pid_t pid)
{
	struct task_status status;
	return has_closed(pid, STDOUT_FILENO) && has_closed(pid, STDERR_FILENO) &&
	       procfs_status(pid, pid, &status) && status.state == 'S' && !status.is_exiting;
}

void descriptors_leave_stderr(void)
{
	leave(STDOUT_FILENO);
	leave(STDERR_FILENO);
}
