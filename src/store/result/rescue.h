// A result may be removed while it is collected, as by the program's `make clean`. Its trace is
// still open, and is put back at the end: any earlier could make the removal itself fail.
#pragma once

#include "store/result/parts.h"

struct rescue {
	int trace_fd;
	char *place; // the folder's absolute path, or NULL if that is unknown
};

// For a folder that has just been made. It keeps a copy of the descriptor.
void rescue_init(struct rescue *rescue, const struct result_folder *folder, int trace_fd);
void rescue_deinit(struct rescue *rescue);

// Whether the folder no longer holds the trace.
bool rescue_is_needed(const struct rescue *rescue, const struct result_folder *folder);
// Puts the closed trace back. If the folder is gone, `folder` becomes a new one in its place, or
// beside that if another result has taken it.
struct error *rescue_result(const struct rescue *rescue, struct result_folder *folder);
// The same for a rank's part, which may have gone with the job's whole result.
struct error *rescue_part(const struct rescue *rescue, struct job_member member,
			  struct result_folder *job, struct result_folder *part);
