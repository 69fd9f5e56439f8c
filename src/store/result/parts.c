#include "store/result/parts.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "store/result/access.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define PART_PREFIX "rank-"
#define PART_NAME PART_PREFIX "%" PRIu32
#define RANKS_LABEL "\nranks "
#define OPEN_PART (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define FOUNDER_WAIT_NS (10 * NS_PER_SECOND)
#define FOUNDER_POLL_NS (2 * NS_PER_MS)

enum { MOST_JOB_FILE_BYTES = 4096 };

// The caller frees it. NULL if there is no such file.
static char *read_job_file(const struct result_folder *folder)
{
	scoped_fd int fd = result_file_open(folder, RESULT_JOB, O_RDONLY);
	scoped(buffer) struct buffer text = {0};
	return fd < 0 || read_to_end(fd, MOST_JOB_FILE_BYTES, &text) ? NULL
								     : xstrdup(buffer_text(&text));
}

// The rank that created the file may not have written it yet.
static bool job_file_says(const struct result_folder *folder, const char *wanted)
{
	for (int64_t end_ns = monotonic_ns() + FOUNDER_WAIT_NS;; sleep_ns(FOUNDER_POLL_NS)) {
		scoped_free char *text = read_job_file(folder);
		if (!text || *text || monotonic_ns() >= end_ns)
			return text && strcmp(text, wanted) == 0;
	}
}

static int found_job(const struct result_folder *folder, const char *text)
{
	scoped_fd int fd = result_file_open(folder, RESULT_JOB, O_WRONLY | O_CREAT | O_EXCL);
	if (fd < 0)
		return errno == EEXIST ? 0 : errno;
	int errnum = write_all(fd, text, strlen(text));
	if (errnum)
		unlinkat(folder->fd, RESULT_JOB, 0);
	return errnum;
}

// Only creating a file or a folder decides anything, since NFS keeps those atomic too. A rank that
// finds its part made already is in a later run.
static int claim_part(const struct result_folder *folder, bool is_empty, void *context)
{
	const struct job_member *member = context;
	scoped_free char *text = xasprintf("job %016" PRIx64 RANKS_LABEL "%" PRIu32 "\n",
					   member->job, member->rank_count);
	scoped_free char *name = xasprintf(PART_NAME, member->rank);
	int errnum = is_empty ? found_job(folder, text) : 0;
	if (errnum || !job_file_says(folder, text))
		return errnum ?: EEXIST;
	return access_make_result(folder->fd, name) ? errno : 0;
}

struct error *result_join_job(const char *pattern, const char *suffix, struct job_member member,
			      struct result_folder *job, struct result_folder *part, int *trace_fd)
{
	TRY(result_folder_claim(pattern, suffix, (struct folder_claim){claim_part, &member, true},
				job));
	TRY(job_open_part(job, member.rank, part));
	*trace_fd = result_file_open(part, RESULT_TRACE, O_RDWR | O_CREAT | O_EXCL);
	return *trace_fd < 0 ? error_from_errno(errno, "cannot write in %s", part->path) : NULL;
}

struct error *result_leave_job(const struct result_folder *job, const struct result_folder *part)
{
	TRY(result_folder_remove(part));
	scoped_vec struct rank_numbers left = {0};
	job_list_parts(job, &left);
	return left.count ? NULL : result_folder_remove(job);
}

bool result_is_job(const struct result_folder *folder)
{
	struct stat status;
	return fstatat(folder->fd, RESULT_JOB, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

uint32_t job_rank_count(const struct result_folder *job)
{
	scoped_free char *text = read_job_file(job);
	const char *label = text ? strstr(text, RANKS_LABEL) : NULL;
	unsigned long count = label ? strtoul(label + strlen(RANKS_LABEL), NULL, 10) : 0;
	return count <= MOST_RANKS ? (uint32_t)count : 0;
}

static int compare_ranks(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void job_list_parts(const struct result_folder *job, struct rank_numbers *ranks)
{
	ranks->count = 0;
	scoped(strings) struct strings names = list_folder_at(job->fd, ".");
	vec_for_each(name, &names) {
		uint64_t rank;
		if (!starts_with(*name, PART_PREFIX) ||
		    !parse_unsigned(*name + strlen(PART_PREFIX), &rank) || rank >= MOST_RANKS)
			continue;
		// "rank-01" is no second part of rank 1.
		scoped_free char *usual = xasprintf(PART_NAME, (uint32_t)rank);
		if (strcmp(usual, *name) == 0)
			vec_push(ranks, (uint32_t)rank);
	}
	vec_sort(ranks, compare_ranks);
}

struct error *job_open_part(const struct result_folder *job, uint32_t rank,
			    struct result_folder *part)
{
	part->path = xasprintf("%s/" PART_NAME, job->path, rank);
	part->fd = openat(job->fd, path_basename(part->path), OPEN_PART);
	return part->fd < 0 ? error_from_errno(errno, "cannot open %s", part->path) : NULL;
}

int job_open_trace(const struct result_folder *job, uint32_t rank)
{
	scoped_free char *name = xasprintf(PART_NAME, rank);
	scoped_fd int fd = openat(job->fd, name, OPEN_PART);
	return fd < 0 ? -1 : result_file_open(&(struct result_folder){fd}, RESULT_TRACE, O_RDONLY);
}

uint64_t job_file_bytes(const struct result_folder *job, const char *name)
{
	scoped_vec struct rank_numbers ranks = {0};
	job_list_parts(job, &ranks);
	uint64_t bytes = 0;
	vec_for_each(rank, &ranks) {
		scoped_free char *path = xasprintf(PART_NAME "/%s", *rank, name);
		struct stat status;
		if (fstatat(job->fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
			bytes += (uint64_t)status.st_size;
	}
	return bytes;
}
