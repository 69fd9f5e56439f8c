#include "base/file.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/vec.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>

int open_regular(const char *path)
{
	struct stat status;
	if (stat(path, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int read_to_end(int fd, size_t most, struct buffer *out)
{
	for (size_t total = 0; total <= most;) {
		uint8_t *room = buffer_reserve(out, 4096);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, out->capacity - out->size));
		if (got <= 0)
			return got < 0 ? errno : 0;
		out->size += (size_t)got;
		total += (size_t)got;
	}
	return EFBIG;
}

struct error *read_file(const char *path, size_t most, struct buffer *out)
{
	out->size = 0;
	scoped_fd int fd = open_regular(path);
	int errnum = fd < 0 ? errno : read_to_end(fd, most, out);
	return errnum ? error_from_errno(errnum, "cannot read %s", path) : NULL;
}

bool read_at(int fd, void *into, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)into + done, size - done, (off_t)(offset + done)));
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		if (put < 0)
			return errno;
		done += (size_t)put;
	}
	return 0;
}

int copy_range(int from_fd, uint64_t offset, uint64_t end, int to_fd)
{
	uint8_t chunk[64 << 10];
	for (;;) {
		size_t size = MIN(sizeof(chunk), end - MIN(end, offset));
		ssize_t got = TEMP_FAILURE_RETRY(pread(from_fd, chunk, size, (off_t)offset));
		int errnum = got < 0 ? errno : write_all(to_fd, chunk, (size_t)got);
		if (errnum || !got)
			return errnum;
		offset += (size_t)got;
	}
}

int copy_file(int from_fd, int to_fd)
{
	return copy_range(from_fd, 0, UINT64_MAX, to_fd);
}

struct strings list_folder_at(int parent_fd, const char *path)
{
	struct strings names = {0};
	scoped_free struct dirent **entries = NULL;
	int count = scandirat(parent_fd, path, &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		scoped_free struct dirent *entry = entries[i];
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			vec_push(&names, xstrdup(entry->d_name));
	}
	return names;
}

struct strings list_folder(const char *path)
{
	return list_folder_at(AT_FDCWD, path);
}

uint64_t file_modified_ns(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

const char *path_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

char *path_resolve(const char *path)
{
	char *resolved = realpath(path, NULL);
	if (resolved || errno != ENOENT)
		return resolved;
	scoped_free char *start = xstrdup(path);
	scoped_free char *end = xstrdup(path);
	const char *parent = dirname(start);
	scoped_free char *known = strcmp(parent, path) == 0 ? NULL : path_resolve(parent);
	return known ? xasprintf("%s/%s", known[1] ? known : "", basename(end)) : NULL;
}
