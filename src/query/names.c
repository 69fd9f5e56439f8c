#include "query/names.h"

#include "base/file.h"
#include "base/macros.h"

#include <inttypes.h>

const char *const sync_type_names[SYNC_TYPES] = {
	[SYNC_MUTEX] = "Mutex",
	[SYNC_RWLOCK] = "Read-Write Lock",
	[SYNC_SPIN_LOCK] = "Spin Lock",
	[SYNC_CONDITION] = "Condition Variable",
	[SYNC_SEMAPHORE] = "Semaphore",
	[SYNC_BARRIER] = "Barrier",
	[SYNC_FUTEX] = "Futex",
	[SYNC_JOIN] = "Thread Join",
	[SYNC_CHILD] = "Child Process",
	[SYNC_SLEEP] = "Sleep",
	[SYNC_POLL] = "Poll",
	[SYNC_SIGNAL] = "Signal",
	[SYNC_FILE] = "File",
	[SYNC_SOCKET] = "Socket",
	[SYNC_PIPE] = "Pipe",
	[SYNC_PAGE_FAULT] = "Page Fault",
	[SYNC_SYSTEM_CALL] = "System Call",
	[SYNC_COLLECTOR] = "[Connecting to Kelvin]",
};

bool site_is_library(const struct profile *profile, struct site site)
{
	static const char *const prefixes[] = {"std::",	      "<std::",	  "core::", "__gthread",
					       "__gnu_cxx::", "runtime.", "sync."};
	const char *name = site_function(profile, site)->name;
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	}
	return site_module(profile, site)->is_system;
}

// "solve.c:12", or else "app+0x1a40".
static const char *place_of(struct view *view, struct site site)
{
	const struct profile *profile = view->profile;
	if (site.line)
		return view_printf(
			view, "%s:%" PRIu32,
			path_basename(profile->source_files.items[site.source_file].path),
			site.line);
	return view_printf(view, "%s+0x%" PRIx64, site_module(profile, site)->name,
			   profile->frames.items[site.frame].address);
}

const char *object_name(struct view *view, uint32_t index)
{
	const struct profile *profile = view->profile;
	const struct sync_object *object = &profile->sync_objects.items[index];
	const char *type = sync_type_names[object->type];
	if (*object->name)
		return object->name;
	if (!type)
		return "[No known object]";
	if (object->type == SYNC_FILE)
		return "[Unknown file]";
	if (object->frame) {
		struct site site = site_of_frame(profile, object->frame);
		while (site_is_library(profile, site) && site_step_out(profile, &site))
			continue;
		return view_printf(view, "%s created in %s at %s", type,
				   site_function(profile, site)->name, place_of(view, site));
	}
	return object->address ? view_printf(view, "%s 0x%" PRIx64, type, object->address) : type;
}

const char *region_name(struct view *view, uint32_t span_name)
{
	const struct profile *profile = view->profile;
	if (!span_name)
		return "[Outside any region]";
	struct site site = site_of_frame(profile, profile->span_names.items[span_name].frame);
	// gcc moves the region's body into a function that is named after its own.
	const char *function = site_function(profile, site)->name;
	const char *suffix = strstr(function, "._omp_fn") ?: strchr(function, '\0');
	return view_printf(view, "%.*s$omp$parallel@%s", (int)(suffix - function), function,
			   place_of(view, site));
}
