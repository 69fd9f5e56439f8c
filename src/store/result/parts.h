// The result of an MPI or Slurm job: a file that names the job, and a folder for each rank, which
// is a result of its own.
#pragma once

#include "base/vec.h"
#include "store/result/folder.h"

enum { MOST_RANKS = 1 << 24 };

struct job_member {
	uint64_t job; // the same for all ranks of a job, and for no other job
	uint32_t rank, rank_count;
};

// A vector, for the macros of base/vec.h.
struct rank_numbers {
	uint32_t *items;
	size_t count, capacity;
};

// As result_folder_create, but all ranks of a job get the same folder, and each makes a part in it.
struct error *result_join_job(const char *pattern, const char *suffix, struct job_member member,
			      struct result_folder *job, struct result_folder *part, int *trace_fd);
// Removes the part, and with the last one the job's result.
struct error *result_leave_job(const struct result_folder *job, const struct result_folder *part);

bool result_is_job(const struct result_folder *folder);
// How many ranks the job had, with or without a part; 0 if that is unknown.
uint32_t job_rank_count(const struct result_folder *job);
// Those that have a part, in order.
void job_list_parts(const struct result_folder *job, struct rank_numbers *ranks);
struct error *job_open_part(const struct result_folder *job, uint32_t rank,
			    struct result_folder *part);
// To read; -1 with errno set.
int job_open_trace(const struct result_folder *job, uint32_t rank);
// The size of the file of this name in all parts together.
uint64_t job_file_bytes(const struct result_folder *job, const char *name);
