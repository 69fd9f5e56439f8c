// -command snapshot. The collector only stores what it holds and lends its files. The caller copies
// and finalizes, with his own rights, folder and memory, while the collection goes on.
#pragma once

#include "cli/common/arguments.h"
#include "store/result/folder.h"

// The caller frees the answer. The error's errnum is ECONNREFUSED if no collection is listening.
struct error *take_snapshot(const struct arguments *arguments, const struct result_folder *running,
			    char **answer);
