#include "collect/job/liveness.h"

#include "base/cleanup.h"
#include "store/trace/reader.h"

#include <fcntl.h>

bool job_is_collecting(const struct result_folder *job)
{
	scoped_vec struct rank_numbers ranks = {0};
	job_list_parts(job, &ranks);
	vec_for_each(rank, &ranks) {
		scoped_fd int fd = job_open_trace(job, *rank);
		if (fd >= 0 && trace_is_live(fd))
			return true;
	}
	return false;
}

// False if it had been marked already, or cannot be.
static bool mark_ended(const struct result_folder *folder)
{
	scoped_fd int fd = result_file_open(folder, RESULT_ENDED, O_WRONLY | O_CREAT | O_EXCL);
	return fd >= 0;
}

static bool has_ended(const struct result_folder *job, uint32_t rank)
{
	scoped(result_folder) struct result_folder part = RESULT_FOLDER_INIT;
	scoped_error struct error *err = job_open_part(job, rank, &part);
	scoped_fd int fd = err ? -1 : result_file_open(&part, RESULT_ENDED, O_RDONLY);
	return fd >= 0;
}

enum job_standing job_end_rank(const struct result_folder *job, const struct result_folder *part,
			       struct job_member member)
{
	mark_ended(part);
	scoped_vec struct rank_numbers ranks = {0};
	job_list_parts(job, &ranks);
	// Each rank starts at its neighbour, so that thousands do not ask about the same file.
	for (size_t i = 1; i <= ranks.count; i++) {
		if (!has_ended(job, ranks.items[(member.rank + i) % ranks.count]))
			return JOB_GOES_ON;
	}
	if (ranks.count < member.rank_count)
		return JOB_LACKS_RANKS;
	// Ranks that end together all get here.
	return mark_ended(job) ? JOB_IS_OVER : JOB_GOES_ON;
}
