// What the viewer needs of the command line's side: its grammar, and the ways to a collection.
#pragma once

#include "present/report/report.h"
#include "store/result/folder.h"

typedef struct error *options_user(void *context, const struct report_options *options);

// These are called on several threads at once.
struct viewer_host {
	// Reads a -report command line, up to a NULL, and passes its options on.
	struct error *(*read_options)(char *const *argv, options_user *use, void *context);
	// The words that every such command line ends with, up to a NULL.
	char *const *common_words;

	struct error *(*load)(const struct viewer_host *host, const struct result_folder *folder,
			      struct profile *profile);
	bool (*is_collecting)(const struct result_folder *folder);
	// Takes the names of -command. The caller frees the answer.
	struct error *(*command)(const struct result_folder *folder, const char *name,
				 const char *label, char **answer);
};
