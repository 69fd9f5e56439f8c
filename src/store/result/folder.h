// A result is a folder of a few files with fixed names. Root often writes into a user's folder, so
// they are reached through the folder's descriptor, and never through a link.
#pragma once

#include "base/error.h"
#include "base/result_files.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RESULT_DATABASE "result.db"
#define RESULT_LOG "collection.log"
#define RESULT_JOB "job.kelvin" // in place of the trace; see parts.h
#define RESULT_ENDED "ended"	// empty; see collect/job/liveness.h

struct result_folder {
	int fd;
	char *path; // as users should see it
};

#define RESULT_FOLDER_INIT ((struct result_folder){.fd = -1})
void result_folder_deinit(struct result_folder *folder);

// Makes the folder, and any missing parents, for a new collection, and claims it by creating its
// trace, which is returned open. In `pattern`, "@@@" is the next free number and "{at}" `suffix`.
struct error *result_folder_create(const char *pattern, const char *suffix,
				   struct result_folder *folder, int *trace_fd);

// Another way to make a folder one's own.
struct folder_claim {
	// Returns 0, EEXIST if the folder is another's, or why it cannot be written.
	int (*take)(const struct result_folder *folder, bool is_empty, void *context);
	void *context;
	bool is_shared; // the folder may have been numbered already, by another who claims it
};

struct error *result_folder_claim(const char *pattern, const char *suffix,
				  struct folder_claim claim, struct result_folder *folder);
// Opens a result by its path or that of a file in it; with NULL, the newest one in `parent`. A
// relative path starts from `parent`, which may be NULL for the current folder. The error's errnum
// is ENOENT if there is no such result, or none yet.
struct error *result_folder_open(const char *path, const char *parent,
				 struct result_folder *folder);
bool is_result_folder(const char *path);
// Refuses a path for output that would take the place of a file of any result.
struct error *result_check_output(const char *path);

// openat() for a regular file of the result, with O_NOFOLLOW and O_CLOEXEC. -1 with errno set.
// A new one has the owner and mode that store/result/access.h gives it.
int result_file_open(const struct result_folder *folder, const char *name, int flags);
// Explains why one of its files cannot be read.
struct error *error_result_file(const struct result_folder *folder, const char *name, int errnum);
// Writes beside the database and renames, so that a reader sees the old one or the new one.
struct error *result_replace_database(const struct result_folder *folder, const void *bytes,
				      size_t size);
// The size of Kelvin's own files in it.
uint64_t result_folder_bytes(const struct result_folder *folder);
// Removes Kelvin's own files, and the folder if that empties it.
struct error *result_folder_remove(const struct result_folder *folder);
