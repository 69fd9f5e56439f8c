// Reads the parts of a job as one recording, so that symbols are resolved once for all ranks.
#pragma once

#include "finalize/recording.h"
#include "store/result/folder.h"

// As recording_read. A part that cannot be read makes the result partial.
struct error *recording_read_job(const struct result_folder *job, struct profile *profile,
				 struct recording *recording);
