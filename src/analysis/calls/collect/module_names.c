#include "analysis/calls/collect/module_names.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#include <fnmatch.h>

// The whole name is compared too, as it may hold characters that patterns treat specially.
static bool file_name_matches(const char *typed, const char *name)
{
	scoped_free char *versioned = xasprintf("%s.*", typed);
	return strcasecmp(typed, name) == 0 || fnmatch(typed, name, FNM_CASEFOLD) == 0 ||
	       fnmatch(versioned, name, FNM_CASEFOLD) == 0 ||
	       (starts_with(name, "lib") && file_name_matches(typed, name + strlen("lib")));
}

bool module_name_matches(const char *typed, const char *loaded_name, const char *path)
{
	// The loader has run by the time that counting starts.
	const char *file_name = path_basename(path);
	if (starts_with(file_name, "ld-linux") || starts_with(file_name, "libkelvin-"))
		return false;
	if (!strchr(typed, '/'))
		return file_name_matches(typed, loaded_name) || file_name_matches(typed, file_name);
	scoped_free char *real = realpath(typed, NULL);
	return strcmp(real ? real : typed, path) == 0 || fnmatch(typed, path, 0) == 0;
}
