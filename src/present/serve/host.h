// What the viewer needs of the program that starts it: the ways to a result and its collection.
#pragma once

#include "store/result/code.h"
#include "store/result/folder.h"

struct profile;
struct report_options;

enum viewer_command { VIEWER_PAUSE, VIEWER_RESUME, VIEWER_MARK, VIEWER_STOP };

// The functions are called on several threads at once.
struct viewer_host {
	struct error *(*load)(const struct viewer_host *host, const struct result_folder *folder,
			      struct profile *profile);
	bool (*is_collecting)(const struct result_folder *folder);
	struct error *(*ask_if_paused)(const struct result_folder *folder, bool *is_paused);
	// The caller frees the answer.
	struct error *(*command)(const struct result_folder *folder, enum viewer_command command,
				 const char *label, char **answer);
	struct code_finder code_finder;

	// What every request starts from, and how the commands that the page shows say that.
	const struct report_options *defaults;
	const char *spelled_defaults;
};
