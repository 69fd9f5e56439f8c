// Turns a trace into a profile, and keeps that in the result.
#pragma once

#include "base/listener.h"
#include "base/root.h"
#include "finalize/warm_up.h"
#include "store/result/folder.h"
#include "store/result/profile.h"

struct finalize_options {
	const char *const *search_dirs;
	size_t search_dir_count;
	// The collector's descriptors for the files it saw mapped, by trace module id; -1 for none.
	// They outlast a file that was deleted or replaced, or whose mount namespace is gone.
	const int *module_fds;
	size_t module_fd_count;
	struct held_roots roots; // the collector's, for debug files in containers that have ended
	struct warm_up *warm_up; // or NULL
	bool fast;		 // names only: no lines, inlined functions, loops or machine code
	bool keeps_all_code;	 // of each sampled function, however few its samples
	bool must_store;	 // failing to store the profile is an error, and not only a warning
	const struct listener *listener; // called from several threads
};

// Resolves the trace afresh and stores the profile atomically, keeping what an earlier run resolved
// in files that have since gone. Where it cannot be stored, the listener is told and the profile
// is returned all the same. That of a running collection is never stored. It fails
// if the stored profile has something that the trace has lost, or that only a newer Kelvin can
// make.
struct error *finalize_result(const struct result_folder *folder,
			      const struct finalize_options *options, struct profile *profile);

// The stored profile if it covers the whole trace, and there are no search folders that could add
// to it; otherwise as finalize_result. It never replaces a database that may hold more.
struct error *finalize_if_needed(const struct result_folder *folder,
				 const struct finalize_options *options, struct profile *profile);
