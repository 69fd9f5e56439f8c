// Which ranks of a job are still collecting, on any host.
#pragma once

#include "store/result/parts.h"

// By the locks on their traces.
bool job_is_collecting(const struct result_folder *job);

enum job_standing {
	JOB_GOES_ON,	 // another rank has not ended, or is the last
	JOB_LACKS_RANKS, // all have ended, but some have no part, and may be yet to start
	JOB_IS_OVER,	 // and this rank alone is told so
};

// For a rank that has closed its trace. This goes by files that say so, since on a cluster's file
// system locks may not reach other hosts, and every rank would then take itself for the last.
enum job_standing job_end_rank(const struct result_folder *job, const struct result_folder *part,
			       struct job_member member);
