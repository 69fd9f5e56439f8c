// The results that a command line names, for every action that makes or reads one.
#pragma once

#include "cli/common/arguments.h"
#include "finalize/finalize.h"
#include "store/result/rescue.h"

// Where -r and -user-data-dir put a new result, for result_folder_create. The caller frees it.
char *new_result_pattern(const struct arguments *arguments);
// The same for a name that another option gives.
char *result_pattern_for(const struct arguments *arguments, const char *name);
// How many it reads: 1 without -r.
size_t count_results(const struct arguments *arguments);
// Opens the result that -r names in this position, or without -r the newest.
struct error *open_named_result(const struct arguments *arguments, size_t position,
				struct result_folder *folder);
// As -search-dir and -finalization-mode say.
struct finalize_options finalizing_of(const struct arguments *arguments);

// From here on, messages go to its log too.
void log_into_result(const struct result_folder *folder);
// For a closed trace: puts it back if it has been removed, with the log. `job` is NULL, unless the
// folder is this member's part of it.
struct error *rescue_if_removed(const struct rescue *rescue, struct result_folder *folder,
				struct result_folder *job, struct job_member member);
// For a result that is left unfinalized. `work` is what remains, such as "merge the ranks".
void say_how_to_finalize(const struct result_folder *folder, const char *work);
