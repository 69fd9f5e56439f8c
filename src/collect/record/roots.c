#include "collect/record/roots.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>

// A build may make a sandbox for each of its commands.
enum { MOST_ROOTS = 64 };

static bool is_at(int fd, const char *path)
{
	struct stat held, named;
	return fstat(fd, &held) == 0 && stat(path, &named) == 0 && file_is_same(&held, &named);
}

char *roots_meet(struct held_roots *roots, pid_t tid)
{
	scoped_free char *name = xasprintf("/proc/%d/root", tid);
	scoped_free char *mounts = xasprintf("/proc/%d/ns/mnt", tid);
	scoped_fd int fd = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	scoped_fd int mounts_fd = open(mounts, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || (is_at(fd, "/") && (mounts_fd < 0 || is_at(mounts_fd, "/proc/self/ns/mnt"))))
		return NULL;
	vec_for_each(root, roots) {
		if (is_at(root->fd, name) && is_at(root->mounts_fd, mounts))
			return xstrdup(root->name);
	}
	if (roots->count < MOST_ROOTS && mounts_fd >= 0 && mounts_fd < getdtablesize() / 2) {
		char *reach = xasprintf("/proc/self/fd/%d", fd);
		vec_push(roots, (struct held_root){xstrdup(name), reach, take_fd(&fd),
						   take_fd(&mounts_fd)});
	}
	return take_pointer(&name);
}

void held_root_deinit(struct held_root *root)
{
	free(root->name);
	free(root->reach);
	close(root->fd);
	close(root->mounts_fd);
}
