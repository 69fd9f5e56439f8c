// Who may read a result. Root's holds kernel addresses and other users' command lines, so it is its
// owner's alone; under sudo, that is the user who called it. Any other follows the umask.
#pragma once

#include <sys/types.h>

struct access {
	mode_t mode;
	uid_t user; // to whom root gives it
	gid_t group;
};

// For a file that is added to this folder of a result. Later files are as its first.
struct access access_of_file(int folder_fd);
// Does nothing unless Kelvin is root.
void access_give(int fd, struct access access);
// Closes an empty folder that root takes for a result, unless it is shared or somebody else's.
void access_close_folder(int fd);

// These are as mkdirat(), for a result or a part of one, and for a folder that is to hold results.
int access_make_result(int parent_fd, const char *path);
int access_make_parent(const char *path);
