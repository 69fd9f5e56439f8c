// What the viewer needs of the program that starts it: the ways to a result and its collection.
#pragma once

#include "present/report/report.h"
#include "store/result/folder.h"

// The functions are called on several threads at once.
struct viewer_host {
	struct error *(*load)(const struct viewer_host *host, const struct result_folder *folder,
			      struct profile *profile);
	bool (*is_collecting)(const struct result_folder *folder);
	// Takes the names of -command. The caller frees the answer.
	struct error *(*command)(const struct result_folder *folder, const char *name,
				 const char *label, char **answer);

	// What every request starts from, and how the commands that the page shows say that.
	const struct report_options *defaults;
	const char *spelled_defaults;
};
