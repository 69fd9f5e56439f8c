#include "session/descriptors.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>

void descriptors_leave_streams(bool keeps_stdout)
{
	// Its number must stay taken, or the next file to be opened would get it.
	scoped_fd int nothing = open("/", O_PATH | O_CLOEXEC);
	dup2(nothing, STDIN_FILENO);
	if (!keeps_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
}

void descriptors_leave_all(bool keeps_stdout)
{
	descriptors_leave_streams(keeps_stdout);
	DIR *listing = opendir("/proc/self/fd");
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		uint64_t fd;
		if (parse_unsigned(entry->d_name, &fd) && fd > STDERR_FILENO &&
		    !(fcntl((int)fd, F_GETFD) & FD_CLOEXEC))
			close((int)fd);
	}
	closedir(listing);
}
