#include "binary/symbols/search.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

enum { MOST_LISTED_ENTRIES = 1000000 };

void search_path_deinit(struct search_path *search)
{
	vec_deinit(&search->folders);
	vec_deinit(&search->files);
	intern_pool_deinit(&search->strings);
}

void search_path_add_file(struct search_path *search, const char *path)
{
	scoped(elf_file) struct elf_file file = {0};
	if (!elf_file_map(&file, open_regular(path), path))
		return;
	scoped_free char *build_id = build_id_text(file.build_id);
	vec_push(&search->files, (struct listed_file){intern_string(&search->strings, path),
						      intern_string(&search->strings, build_id)});
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static struct error *error_unsearchable(const char *folder)
{
	return error_with_hint(error_from_errno(errno, "cannot search %s", folder),
			       "give -search-dir a folder that holds binaries or debug files");
}

static struct error *list_files(struct search_path *search, char *root, bool recursive)
{
	FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
			     compare_names);
	if (!walk)
		return error_unsearchable(root);
	size_t entries = 0;
	for (FTSENT *entry; entries < MOST_LISTED_ENTRIES && (entry = fts_read(walk)); entries++) {
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			search_path_add_file(search, entry->fts_path);
		else if (entry->fts_info == FTS_D && entry->fts_level > 0 && !recursive)
			fts_set(walk, entry, FTS_SKIP);
	}
	fts_close(walk);
	if (entries < MOST_LISTED_ENTRIES)
		return NULL;
	return error_with_hint(error_new("stopped searching %s after %zu files", root, entries),
			       "name a folder nearer to the binaries");
}

struct error *search_path_add(struct search_path *search, const char *text)
{
	bool recursive = strcmp(path_basename(text), "**") == 0 && strchr(text, '/');
	scoped_free char *folder = xstrndup(text, strlen(text) - (recursive ? strlen("**") : 0));
	for (size_t end = strlen(folder); end > 1 && folder[end - 1] == '/'; end--)
		folder[end - 1] = '\0';
	if (access(folder, R_OK))
		return error_unsearchable(folder);
	vec_push(&search->folders, intern_string(&search->strings, folder));
	return list_files(search, folder, recursive);
}
