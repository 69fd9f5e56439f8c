// What mpirun, mpiexec or srun tells each process that it starts about its place in the job.
#pragma once

#include "store/result/parts.h"

struct launched_rank {
	struct job_member member;
	uint32_t local_count; // the job's ranks on this host; at least 1
};

// False if this process is no rank.
bool launcher_find_rank(struct launched_rank *found);
