#pragma once

#include "base/text.h"

#include <sys/stat.h>

// Opens a regular file to read, without blocking on a FIFO or opening a device that has taken its
// name. Returns -1 with errno set, to EINVAL for a file of another type.
int open_regular(const char *path);

// Appends all that is left of fd; more than `most` bytes is an error. Returns 0 or an errno value.
int read_to_end(int fd, size_t most, struct buffer *out);
// Replaces `out` by the whole file, which may be in /proc.
struct error *read_file(const char *path, size_t most, struct buffer *out);
// Whether exactly `size` bytes could be read at `offset`.
bool read_at(int fd, void *into, size_t size, uint64_t offset);
// Returns 0 or an errno value.
int write_all(int fd, const void *bytes, size_t size);
// Writes the whole of one file to another, and leaves the first one's position alone. Likewise.
int copy_file(int from_fd, int to_fd);
int copy_range(int from_fd, uint64_t offset, uint64_t end, int to_fd);

// The names in a folder, in order and without "." and "..". None if it cannot be read.
struct strings list_folder_at(int parent_fd, const char *path);
struct strings list_folder(const char *path);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// Since 1970; an absurd time wraps around.
uint64_t file_modified_ns(const struct stat *status);

// What follows the last slash.
const char *path_basename(const char *path);
// As realpath(), but the end of the path need not exist. The caller frees it.
char *path_resolve(const char *path);

static inline bool path_has_name_start(const char *path, const char *start)
{
	return starts_with(path_basename(path), start);
}
