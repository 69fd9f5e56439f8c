#include "base/root.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <errno.h>
#include <limits.h>

enum { MOST_LINKS = 40 };

// `folder` is "" or has no links, and begins with a slash.
static char *follow(const char *root, const char *folder, const char *path, int *links)
{
	scoped_free char *here = xstrdup(*path == '/' ? "" : folder);
	scoped_free char *steps = xstrdup(path);
	for (char *rest = steps, *step; here && (step = strsep(&rest, "/"));) {
		if (strcmp(step, "..") == 0 && *here)
			*strrchr(here, '/') = '\0';
		if (!*step || strcmp(step, ".") == 0 || strcmp(step, "..") == 0)
			continue;
		scoped_free char *parent = take_pointer(&here);
		scoped_free char *outside = xasprintf("%s%s/%s", root, parent, step);
		scoped_free char *target = xcalloc(PATH_MAX, 1);
		if (readlink(outside, target, PATH_MAX - 1) > 0)
			here = ++*links <= MOST_LINKS ? follow(root, parent, target, links) : NULL;
		else if (errno == EINVAL)
			here = xstrdup(outside + strlen(root));
	}
	return take_pointer(&here);
}

char *path_in_root(const char *root, const char *path)
{
	scoped_free char *inside = follow(root, "", path, &(int){0});
	return inside ? xasprintf("%s%s", root, inside) : NULL;
}
