#include "store/result/access.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "store/result/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool read_id(const char *variable, uint64_t *id)
{
	const char *text = getenv(variable);
	return text && parse_unsigned(text, id) && *id < (uid_t)-1;
}

// Root itself, without sudo.
static struct access access_of_caller(mode_t mode)
{
	uint64_t user, group;
	if (!read_id("SUDO_UID", &user))
		return (struct access){mode};
	return (struct access){mode, (uid_t)user,
			       read_id("SUDO_GID", &group) ? (gid_t)group : (gid_t)-1};
}

static bool find_file(int folder_fd, const char *name, struct stat *status)
{
	return !fstatat(folder_fd, name, status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status->st_mode);
}

struct access access_of_file(int folder_fd)
{
	struct access access = access_of_caller(geteuid() == 0 ? 0600 : 0666);
	struct stat first, folder;
	if (find_file(folder_fd, RESULT_TRACE, &first) || find_file(folder_fd, RESULT_JOB, &first))
		access = (struct access){(first.st_mode & 0666) | 0600, first.st_uid, first.st_gid};
	if (access.user == 0 && fstat(folder_fd, &folder) == 0)
		return (struct access){access.mode, folder.st_uid, folder.st_gid};
	return access;
}

// Some file systems refuse a change of owner; the file is then usable all the same.
void access_give(int fd, struct access access)
{
	if (geteuid() == 0 && access.user != 0)
		(void)!fchown(fd, access.user, access.group);
}

void access_close_folder(int fd)
{
	struct stat folder;
	if (geteuid() == 0 && fstat(fd, &folder) == 0 && !(folder.st_mode & S_ISVTX) &&
	    folder.st_uid == access_of_file(fd).user)
		fchmod(fd, folder.st_mode & ~(mode_t)(S_IRWXG | S_IRWXO));
}

static int make_folder(int parent_fd, const char *path, struct access access)
{
	if (mkdirat(parent_fd, path, access.mode))
		return -1;
	scoped_fd int fd = openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	access_give(fd, access);
	return 0;
}

int access_make_result(int parent_fd, const char *path)
{
	struct access access =
		parent_fd == AT_FDCWD ? access_of_caller(0) : access_of_file(parent_fd);
	access.mode = geteuid() == 0 ? 0700 : 0777;
	return make_folder(parent_fd, path, access);
}

int access_make_parent(const char *path)
{
	return make_folder(AT_FDCWD, path, access_of_caller(0777));
}
