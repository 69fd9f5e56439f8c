#include "collect/link/libraries.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

static struct error *find_library(const struct target_library *library, char **path)
{
	scoped_free char *folder = procfs_executable(getpid());
	if (!folder)
		return error_with_hint(error_new("cannot find %s", library->name), "mount /proc");
	*strrchr(folder, '/') = '\0';
	scoped_free char *built =
		xasprintf("%s/src/%s/%s", folder, library->build_folder, library->name);
	scoped_free char *installed = xasprintf("%s/../lib/kelvin/%s", folder, library->name);
	scoped_free char *beside_agent = xasprintf("%s/%s", folder, library->name);
	*path = realpath(built, NULL) ?: realpath(beside_agent, NULL) ?: realpath(installed, NULL);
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
static void extend(struct strings *environment, const char *name, const char *addition)
{
	const char *own = getenv(name);
	vec_push(environment,
		 xasprintf("%s=%s%s%s", name, own ? own : "", own && *own ? ":" : "", addition));
}

// Asking for tasks in so many words chooses Kelvin's.
bool library_yields(const struct target_library *library, const struct link_plan *plan,
		    const char *variable)
{
	const char *path = getenv(variable);
	return path && *path && !plan->expects_itt &&
	       strcmp(path_basename(path), library->name) != 0;
}

struct error *libraries_offer(struct link_context *context, bool may_preload,
			      const struct listener *listener, struct strings *environment)
{
	// Each path follows a colon. The sampler's library comes last, nearest to libc.
	scoped(buffer) struct buffer preloads = {0};
	scoped(buffer) struct buffer last = {0};
	for_each_analysis(analysis) {
		const struct target_library *library = library_of(analysis);
		if (!context->offers[analysis])
			continue;
		TRY(library->check_machine ? library->check_machine() : NULL);
		scoped_free char *path = NULL;
		scoped_error struct error *err = find_library(library, &path);
		if (is_preloaded(library)) {
			if (!path)
				return take_pointer(&err);
			TRY(make_plain(&path));
			buffer_printf(library->brings_samples ? &last : &preloads, ":%s", path);
		} else if (err) {
			tell(listener, MESSAGE_WARNING, "%s: %s; %s", library->if_missing,
			     err->message, err->hint);
			context->offers[analysis] = false;
		}
		for (size_t i = 0; path && i < COUNT_OF(library->variables); i++) {
			const char *variable = library->variables[i];
			if (variable && !library_yields(library, &context->plan, variable))
				vec_push(environment, xasprintf("%s=%s", variable, path));
		}
	}
	buffer_printf(&preloads, "%s", buffer_text(&last));
	if (preloads.size && may_preload) {
		extend(environment, "LD_PRELOAD", buffer_text(&preloads) + 1);
		// AddressSanitizer otherwise ends a program in which another library comes first.
		extend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
	}
	return NULL;
}
