#include "store/result/rescue.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "store/result/access.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>

#define BESIDE "%s-@@@"

void rescue_init(struct rescue *rescue, const struct result_folder *folder, int trace_fd)
{
	*rescue =
		(struct rescue){fcntl(trace_fd, F_DUPFD_CLOEXEC, 0), realpath(folder->path, NULL)};
}

void rescue_deinit(struct rescue *rescue)
{
	close_fd(&rescue->trace_fd);
	free(take_pointer(&rescue->place));
}

static bool names_open_file(int folder_fd, const char *name, int fd)
{
	struct stat named, opened;
	return !fstatat(folder_fd, name, &named, 0) && !fstat(fd, &opened) &&
	       file_is_same(&named, &opened);
}

bool rescue_is_needed(const struct rescue *rescue, const struct result_folder *folder)
{
	return rescue->trace_fd >= 0 && rescue->place &&
	       !names_open_file(folder->fd, RESULT_TRACE, rescue->trace_fd);
}

// The program may have made the folder again, with files of its own.
static int take_unless_result(const struct result_folder *folder, bool is_empty, void *context)
{
	(void)is_empty;
	int *trace_fd = context;
	if (is_result_folder(folder->path))
		return EEXIST;
	*trace_fd = result_file_open(folder, RESULT_TRACE, O_RDWR | O_CREAT | O_EXCL);
	return *trace_fd < 0 ? errno : 0;
}

// The new folder goes by the name that the user gave, if that still leads there.
static void replace_folder(struct result_folder *folder, struct result_folder *made)
{
	close_fd(&folder->fd);
	folder->fd = take_fd(&made->fd);
	if (names_open_file(AT_FDCWD, folder->path, folder->fd))
		return;
	free(folder->path);
	folder->path = take_pointer(&made->path);
}

// Takes over copy_fd.
static struct error *copy_trace(const struct rescue *rescue, const struct result_folder *folder,
				int copy_fd)
{
	struct stat trace = {0};
	int errnum = fstat(rescue->trace_fd, &trace) ? errno : 0;
	access_give(copy_fd, (struct access){0, trace.st_uid, trace.st_gid});
	// Until it is whole, a report takes it for that of a running collection.
	flock(copy_fd, LOCK_EX);
	errnum = errnum ?: copy_file(rescue->trace_fd, copy_fd);
	if (close(copy_fd) && !errnum)
		errnum = errno;
	return errnum ? error_from_errno(errnum, "cannot write %s/" RESULT_TRACE, folder->path)
		      : NULL;
}

// The program may have put a link in the folder's way, which root must not follow.
static bool leads_elsewhere(const char *place)
{
	scoped_free char *resolved = path_resolve(place);
	return !resolved || strcmp(resolved, place) != 0;
}

struct error *rescue_result(const struct rescue *rescue, struct result_folder *folder)
{
	int fd = result_file_open(folder, RESULT_TRACE, O_RDWR | O_CREAT | O_EXCL);
	if (fd >= 0)
		return copy_trace(rescue, folder, fd);
	scoped(result_folder) struct result_folder made = RESULT_FOLDER_INIT;
	struct folder_claim claim = {take_unless_result, &fd};
	scoped_error struct error *taken =
		leads_elsewhere(rescue->place)
			? error_new("it is a link now")
			: result_folder_claim(rescue->place, "", claim, &made);
	scoped_free char *beside = xasprintf(BESIDE, rescue->place);
	if (taken)
		TRY(result_folder_create(beside, "", &made, &fd));
	replace_folder(folder, &made);
	return copy_trace(rescue, folder, fd);
}

struct error *rescue_part(const struct rescue *rescue, struct job_member member,
			  struct result_folder *job, struct result_folder *part)
{
	int fd = result_file_open(part, RESULT_TRACE, O_RDWR | O_CREAT | O_EXCL);
	if (fd >= 0)
		return copy_trace(rescue, part, fd);
	scoped_free char *path = xstrdup(rescue->place);
	const char *place = dirname(path);
	scoped(result_folder) struct result_folder made_job = RESULT_FOLDER_INIT;
	scoped(result_folder) struct result_folder made_part = RESULT_FOLDER_INIT;
	scoped_error struct error *taken =
		leads_elsewhere(place)
			? error_new("it is a link now")
			: result_join_job(place, "", member, &made_job, &made_part, &fd);
	scoped_free char *beside = xasprintf(BESIDE, place);
	if (taken) {
		result_folder_deinit(&made_job);
		result_folder_deinit(&made_part);
		TRY(result_join_job(beside, "", member, &made_job, &made_part, &fd));
	}
	replace_folder(job, &made_job);
	replace_folder(part, &made_part);
	return copy_trace(rescue, part, fd);
}
