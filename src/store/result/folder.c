#include "store/result/folder.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/vec.h"
#include "store/result/access.h"
#include "store/result/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define NUMBER_MARK "@@@"
#define SUFFIX_MARK "{at}"
#define DRAFT_PREFIX RESULT_DATABASE ".new-"
#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

enum { MOST_NUMBER_DIGITS = 9, MOST_CLAIM_ATTEMPTS = 10000, MOST_REVISITED = 256 };

static const char *const own_files[] = {RESULT_DATABASE, RESULT_LOG, RESULT_TRACE, RESULT_JOB,
					RESULT_ENDED};

void result_folder_deinit(struct result_folder *folder)
{
	close_fd(&folder->fd);
	free(take_pointer(&folder->path));
}

int result_file_open(const struct result_folder *folder, const char *name, int flags)
{
	struct access access = flags & O_CREAT ? access_of_file(folder->fd) : (struct access){0};
	scoped_fd int fd =
		openat(folder->fd, name, flags | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK, access.mode);
	struct stat file;
	if (fd < 0 || fstat(fd, &file))
		return -1;
	// A hard link could lead root's writes to any file.
	if (!S_ISREG(file.st_mode) || ((flags & O_ACCMODE) != O_RDONLY && file.st_nlink > 1)) {
		errno = EINVAL;
		return -1;
	}
	access_give(fd, access);
	return take_fd(&fd);
}

struct error *error_result_file(const struct result_folder *folder, const char *name, int errnum)
{
	if (errnum == ELOOP || errnum == EINVAL)
		return error_with_hint(
			error_new("%s/%s is not a regular file", folder->path, name),
			"Kelvin follows no links inside a result; put the file itself there");
	return error_with_hint(error_from_errno(errnum, "cannot read %s/%s", folder->path, name),
			       errnum == EACCES
				       ? "run this as the result's owner, or as root"
				       : "copy the whole result again, or collect a new one");
}

// There is no fsync: a database that a power cut leaves damaged is rebuilt from the trace.
struct error *result_replace_database(const struct result_folder *folder, const void *bytes,
				      size_t size)
{
	scoped_free char *draft = xasprintf(DRAFT_PREFIX "%d-%" PRIx64, getpid(), monotonic_ns());
	int fd = result_file_open(folder, draft, O_WRONLY | O_CREAT | O_EXCL);
	int errnum = fd < 0 ? errno : write_all(fd, bytes, size);
	// NFS reports a full disk on close.
	if (fd >= 0 && close(fd) && !errnum)
		errnum = errno;
	if (!errnum && renameat(folder->fd, draft, folder->fd, RESULT_DATABASE))
		errnum = errno;
	if (!errnum)
		return NULL;
	unlinkat(folder->fd, draft, 0);
	return error_from_errno(errnum, "cannot write %s/" RESULT_DATABASE, folder->path);
}

uint64_t result_folder_bytes(const struct result_folder *folder)
{
	uint64_t bytes = 0;
	struct stat status;
	for (size_t i = 0; i < COUNT_OF(own_files); i++) {
		if (fstatat(folder->fd, own_files[i], &status, AT_SYMLINK_NOFOLLOW) == 0)
			bytes += (uint64_t)status.st_size;
		if (result_is_job(folder))
			bytes += job_file_bytes(folder, own_files[i]);
	}
	scoped(strings) struct strings names = list_folder_at(folder->fd, ".");
	vec_for_each(name, &names) {
		if (starts_with(*name, RESULT_SEGMENT_PREFIX) &&
		    fstatat(folder->fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			bytes += (uint64_t)status.st_size;
	}
	return bytes;
}

struct error *result_folder_remove(const struct result_folder *folder)
{
	for (size_t i = 0; i < COUNT_OF(own_files); i++) {
		if (unlinkat(folder->fd, own_files[i], 0) && errno != ENOENT)
			return error_from_errno(errno, "cannot remove %s/%s", folder->path,
						own_files[i]);
	}
	scoped(strings) struct strings names = list_folder_at(folder->fd, ".");
	vec_for_each(name, &names) {
		if (starts_with(*name, DRAFT_PREFIX) || starts_with(*name, RESULT_SEGMENT_PREFIX))
			unlinkat(folder->fd, *name, 0);
	}
	rmdir(folder->path);
	return NULL;
}

static struct error *error_empty_name(void)
{
	return error_with_hint(error_usage("the result's name is empty"),
			       "name a folder with -r DIR, or leave -r out");
}

static char *without_trailing_slashes(const char *path)
{
	size_t length = strlen(path);
	while (length > 1 && path[length - 1] == '/')
		length--;
	return xstrndup(path, length);
}

// The folder that holds what the first `length` bytes of a path name.
static char *parent_of(const char *path, size_t length)
{
	const char *slash = memrchr(path, '/', length);
	return slash ? xstrndup(path, MAX((size_t)(slash - path), 1)) : xstrdup(".");
}

static char *with_suffix(const char *pattern, const char *suffix)
{
	struct buffer path = {0};
	for (const char *mark; (mark = strstr(pattern, SUFFIX_MARK));
	     pattern = mark + strlen(SUFFIX_MARK))
		buffer_printf(&path, "%.*s%s", (int)(mark - pattern), pattern, suffix);
	buffer_printf(&path, "%s", pattern);
	return buffer_text(&path);
}

// One more than the highest number in use at `mark`, whatever the analysis type after it.
static unsigned long next_number(const char *pattern, const char *mark)
{
	scoped_free char *lead = xstrndup(pattern, (size_t)(mark - pattern));
	scoped_free char *parent = parent_of(lead, strlen(lead));
	scoped(strings) struct strings names = list_folder(parent);
	const char *prefix = path_basename(lead);
	size_t width = strspn(mark, "@");
	unsigned long next = 0;
	vec_for_each(name, &names) {
		if (!starts_with(*name, prefix))
			continue;
		const char *number = *name + strlen(prefix), *rest = mark + width;
		size_t digits = strspn(number, "0123456789"), fixed = strcspn(rest, "{/");
		if (digits >= width && digits <= MOST_NUMBER_DIGITS &&
		    strncmp(number + digits, rest, fixed) == 0 &&
		    (rest[fixed] == '{' || !number[digits + fixed]))
			next = MAX(next, strtoul(number, NULL, 10) + 1);
	}
	return next;
}

static struct error *make_folders(char *path)
{
	for (char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		char kept = *end;
		*end = '\0';
		struct error *err = NULL;
		if ((kept ? access_make_parent(path) : access_make_result(AT_FDCWD, path)) &&
		    errno != EEXIST)
			err = error_from_errno(errno, "cannot create the folder %s", path);
		*end = kept;
		TRY(err);
	}
	return NULL;
}

// The error's errnum is EEXIST if the name is taken.
static struct error *try_claim(struct result_folder *folder, struct folder_claim claim)
{
	TRY(make_folders(folder->path));
	folder->fd = open(folder->path, OPEN_FOLDER);
	if (folder->fd < 0)
		return error_from_errno(errno == ENOTDIR ? EEXIST : errno,
					"cannot use %s as a folder", folder->path);
	scoped(strings) struct strings names = list_folder(folder->path);
	bool is_empty = !names.count;
	if (is_empty)
		access_close_folder(folder->fd);
	int errnum = claim.take(folder, is_empty, claim.context);
	if (!errnum)
		return NULL;
	if (errnum != EEXIST)
		return error_from_errno(errnum, "cannot write in %s", folder->path);
	struct error *err =
		error_new("the result folder %s already exists and is not empty", folder->path);
	err->errnum = EEXIST;
	return err;
}

static int take_by_trace(const struct result_folder *folder, bool is_empty, void *context)
{
	int *trace_fd = context;
	if (!is_empty)
		return EEXIST;
	*trace_fd = result_file_open(folder, RESULT_TRACE, O_RDWR | O_CREAT | O_EXCL);
	return *trace_fd < 0 ? errno : 0;
}

struct error *result_folder_create(const char *pattern, const char *suffix,
				   struct result_folder *folder, int *trace_fd)
{
	return result_folder_claim(pattern, suffix, (struct folder_claim){take_by_trace, trace_fd},
				   folder);
}

struct error *result_folder_claim(const char *pattern, const char *suffix,
				  struct folder_claim claim, struct result_folder *folder)
{
	*folder = RESULT_FOLDER_INIT;
	if (!*pattern)
		return error_empty_name();
	scoped_free char *trimmed = without_trailing_slashes(pattern);
	const char *mark = strstr(trimmed, NUMBER_MARK);
	int width = mark ? (int)strspn(mark, "@") : 0;
	unsigned long first = mark ? next_number(trimmed, mark) : 0;
	// Another collector may take a number first. All who share a folder try the same ones in
	// the same order, so they agree however late each comes.
	unsigned long revisited = claim.is_shared ? MIN(first, (unsigned long)MOST_REVISITED) : 0;
	for (unsigned long number = first - revisited;; number++) {
		scoped_free char *numbered = mark ? xasprintf("%.*s%0*lu%s", (int)(mark - trimmed),
							      trimmed, width, number, mark + width)
						  : xstrdup(trimmed);
		folder->path = with_suffix(numbered, suffix);
		if (number < first && access(folder->path, W_OK)) {
			result_folder_deinit(folder);
			continue;
		}
		struct error *err = try_claim(folder, claim);
		if (!err)
			return NULL;
		result_folder_deinit(folder);
		if (err->errnum != EEXIST)
			return error_with_hint(err, "name a folder that you can write with -r DIR");
		if (!mark || number == first + MOST_CLAIM_ATTEMPTS)
			return error_with_hint(err, "remove it, name another with -r DIR, or put "
						    "@@@ in the name to have results numbered");
		error_free(err);
	}
}

// When the result at `path` was collected, or -1 with errno set if it is none.
static int64_t collected_ns(const char *path)
{
	scoped_free char *trace = xasprintf("%s/" RESULT_TRACE, path);
	scoped_free char *database = xasprintf("%s/" RESULT_DATABASE, path);
	scoped_free char *job = xasprintf("%s/" RESULT_JOB, path);
	struct stat status;
	if (lstat(trace, &status) && lstat(job, &status) && lstat(database, &status))
		return -1;
	return (int64_t)(file_modified_ns(&status) & INT64_MAX);
}

bool is_result_folder(const char *path)
{
	return collected_ns(path) >= 0;
}

struct error *result_check_output(const char *path)
{
	scoped_free char *file = path_resolve(path);
	scoped_free char *parent = file ? parent_of(file, strlen(file)) : NULL;
	for (size_t i = 0; file && i < COUNT_OF(own_files); i++) {
		if (strcmp(path_basename(file), own_files[i]) == 0 && is_result_folder(parent))
			return error_with_hint(
				error_usage("%s is a file of the result %s", path, parent),
				"give -report-output another name");
	}
	return NULL;
}

static char *path_in(const char *parent, const char *name)
{
	if (!parent || strcmp(parent, ".") == 0 || *name == '/')
		return xstrdup(name);
	scoped_free char *trimmed = without_trailing_slashes(parent);
	return xasprintf("%s/%s", trimmed, name);
}

// NULL if `parent` holds no result.
static char *newest_in(const char *parent)
{
	scoped(strings) struct strings names = list_folder(parent ?: ".");
	char *newest = NULL;
	int64_t newest_ns = -1;
	vec_for_each(name, &names) {
		scoped_free char *path = path_in(parent, *name);
		int64_t ns = collected_ns(path);
		if (ns < newest_ns || (ns == newest_ns && (!newest || strcmp(path, newest) < 0)))
			continue;
		free(newest);
		newest = take_pointer(&path);
		newest_ns = ns;
	}
	return newest;
}

// Scripts name a result by its project file, as r000hs/r000hs.vtune, which Kelvin does not write.
static bool names_file(const char *path)
{
	struct stat status;
	if (stat(path, &status) == 0)
		return !S_ISDIR(status.st_mode);
	const char *extension = strrchr(path, '.');
	return strchr(path, '/') && extension &&
	       (strcmp(extension, ".vtune") == 0 || strcmp(extension, ".amplxe") == 0);
}

static struct error *explain_no_result(const char *path, int errnum)
{
	if (errnum == EACCES)
		return error_with_hint(error_from_errno(errnum, "cannot open the result %s", path),
				       "run this as the result's owner, or as root");
	bool exists = access(path, F_OK) == 0;
	struct error *err = error_new(
		exists ? "%s is not a Kelvin result" : "the result %s does not exist", path);
	err->errnum = ENOENT;
	scoped_free char *parent = parent_of(path, strlen(path));
	scoped_free char *newest = newest_in(exists && !names_file(path) ? path : parent);
	if (!newest)
		return error_with_hint(err, "collect one with 'kelvin -r DIR -- PROGRAM'");
	scoped_free char *quoted = shell_quote(newest);
	return error_with_hint(err, "the newest result there is opened by -r %s", quoted);
}

static struct error *open_path(const char *path, struct result_folder *folder)
{
	scoped_free char *root = names_file(path) ? parent_of(path, strlen(path)) : xstrdup(path);
	if (collected_ns(root) < 0 || (folder->fd = open(root, OPEN_FOLDER)) < 0)
		return explain_no_result(path, errno);
	folder->path = take_pointer(&root);
	return NULL;
}

struct error *result_folder_open(const char *path, const char *parent, struct result_folder *folder)
{
	*folder = RESULT_FOLDER_INIT;
	if (path && !*path)
		return error_empty_name();
	scoped_free char *trimmed = path ? without_trailing_slashes(path) : NULL;
	scoped_free char *found = path ? path_in(parent, trimmed) : newest_in(parent);
	if (found)
		return open_path(found, folder);
	struct error *err = error_new("there is no result in %s",
				      parent && strcmp(parent, ".") != 0 ? parent : "this folder");
	err->errnum = ENOENT;
	return error_with_hint(err,
			       "name one with -r DIR, or collect one with 'kelvin -- PROGRAM'");
}
