#include "collect/link/libraries.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

const struct library target_libraries[CHANNEL_SERVICES] = {
	[SERVICE_ITT] = {"libkelvin-itt.so", "analysis/annotations/target"},
	[SERVICE_COUNTER] = {"libkelvin-counter.so", "analysis/calls/target", true},
	[SERVICE_INTERPOSE] = {"libkelvin-interpose.so", "analysis/waits/target", true},
	[SERVICE_TIMER] = {"libkelvin-timer.so", "target/timer", true},
};

void environment_deinit(struct environment *environment)
{
	vec_for_each(variable, environment)
		free(*variable);
	vec_deinit(environment);
}

static struct error *find_library(const struct library *library, char **path)
{
	scoped_free char *folder = procfs_executable(getpid());
	if (!folder)
		return error_with_hint(error_new("cannot find %s", library->name), "mount /proc");
	*strrchr(folder, '/') = '\0';
	scoped_free char *built =
		xasprintf("%s/src/%s/%s", folder, library->build_folder, library->name);
	scoped_free char *installed = xasprintf("%s/../lib/kelvin/%s", folder, library->name);
	scoped_free char *beside_agent = xasprintf("%s/%s", folder, library->name);
	*path = realpath(built, NULL);
	*path = *path ? *path : realpath(beside_agent, NULL);
	*path = *path ? *path : realpath(installed, NULL);
	if (*path)
		return NULL;
	return error_with_hint(
		error_from_errno(errno, "cannot find %s", installed),
		"install Kelvin with 'make install', which copies its libraries too");
}

// LD_PRELOAD splits at spaces and colons, the loader expands '$', and neither has an escape. The
// link stays, since programs that outlive Kelvin pass the variable on.
static struct error *make_plain(char **path)
{
	if (!strpbrk(*path, " :$"))
		return NULL;
	scoped_free char *folder = xasprintf("/tmp/kelvin-libraries-%u", geteuid());
	scoped_free char *link = xasprintf("%s/%" PRIx64 "-%s", folder,
					   XXH3_64bits(*path, strlen(*path)), path_basename(*path));
	if (mkdir(folder, 0755) == 0)
		chmod(folder, 0755);
	struct stat status;
	if (lstat(folder, &status) || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
	    status.st_mode & (S_IWGRP | S_IWOTH) || (symlink(*path, link) && errno != EEXIST))
		return error_with_hint(
			error_new("the loader cannot take the path %s, and %s cannot hold a link "
				  "to it",
				  *path, folder),
			"remove that folder, or install Kelvin under a path without spaces, colons "
			"and dollar signs");
	free(*path);
	*path = take_pointer(&link);
	return NULL;
}

// Adds to the end of the user's own list.
static void extend(struct environment *environment, const char *name, const char *addition)
{
	const char *own = getenv(name);
	vec_push(environment,
		 xasprintf("%s=%s%s%s", name, own ? own : "", own && *own ? ":" : "", addition));
}

// Asking for tasks in so many words chooses Kelvin's.
static bool names_other_collector(const struct link_plan *plan, const char *variable)
{
	const char *path = getenv(variable);
	return path && *path && !plan->expects_itt &&
	       strcmp(path_basename(path), target_libraries[SERVICE_ITT].name) != 0;
}

bool libraries_yield_itt(const struct link_plan *plan)
{
	return plan->offers[SERVICE_ITT] && names_other_collector(plan, ITT_VARIABLE);
}

static void offer_itt(const struct link_plan *plan, const char *variable, const char *path,
		      struct environment *environment)
{
	if (!names_other_collector(plan, variable))
		vec_push(environment, xasprintf("%s=%s", variable, path));
}

struct error *libraries_offer(struct link_plan *plan, bool may_preload,
			      const struct listener *listener, struct environment *environment)
{
#ifndef __x86_64__
	if (plan->offers[SERVICE_COUNTER])
		return error_with_hint(error_usage("calls can be counted only on x86-64"),
				       "leave out the knobs that ask for call counts");
#endif
	scoped(buffer) struct buffer preloads = {0};
	for (size_t service = 0; service < CHANNEL_SERVICES; service++) {
		if (!plan->offers[service])
			continue;
		scoped_free char *path = NULL;
		scoped_error struct error *err = find_library(&target_libraries[service], &path);
		if (target_libraries[service].is_preloaded) {
			if (!path)
				return take_pointer(&err);
			TRY(make_plain(&path));
			buffer_printf(&preloads, "%s%s", preloads.size ? ":" : "", path);
		} else if (err) {
			tell(listener, MESSAGE_WARNING, "ITT calls will do nothing: %s; %s",
			     err->message, err->hint);
			plan->offers[service] = false;
		} else {
			offer_itt(plan, ITT_VARIABLE, path, environment);
			offer_itt(plan, "INTEL_JIT_PROFILER64", path, environment);
		}
	}
	if (preloads.size && may_preload) {
		extend(environment, "LD_PRELOAD", buffer_text(&preloads));
		// AddressSanitizer otherwise ends a program in which another library comes first.
		extend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
	}
	return NULL;
}
