// A claim is a shared lock on one byte of a file beside the folder, at a hash of the name. So it
// can precede its file, takes no descriptor of its own, and ends when its process does.
#include "collect/remote/file_cache.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <xxhash.h>

#define SIZE_VARIABLE "KELVIN_CACHE_SIZE"

enum { DEFAULT_MB = 2048 };

struct error *file_cache_init(struct file_cache *cache)
{
	*cache = (struct file_cache){.claims_fd = -1};
	const char *size = getenv(SIZE_VARIABLE);
	double mb = DEFAULT_MB;
	if (size && *size && (!parse_number(size, &mb) || mb < 0 || mb > 1e12))
		return error_with_hint(error_usage(SIZE_VARIABLE " is '%s'", size),
				       "set it to a number of MB, or to 0 for no limit");
	cache->most_bytes = mb > 0 ? MAX((uint64_t)(mb * (1 << 20)), 1) : 0;
	const char *own = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	if (own && *own == '/')
		cache->folder = xasprintf("%s/kelvin/modules", own);
	else if (home && *home == '/')
		cache->folder = xasprintf("%s/.cache/kelvin/modules", home);
	return NULL;
}

void file_cache_deinit(struct file_cache *cache)
{
	if (cache->folder)
		close_fd(&cache->claims_fd);
	free(take_pointer(&cache->folder));
}

static int open_claims(const struct file_cache *cache)
{
	scoped_free char *path = xasprintf("%s.lock", cache->folder);
	return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static bool lock_name(int fd, const char *name, int command, short type)
{
	struct flock lock = {.l_type = type,
			     .l_start = (off_t)(XXH3_64bits(name, strcspn(name, ".")) >> 2),
			     .l_len = 1};
	return fcntl(fd, command, &lock) == 0;
}

// The time of access, since that of modification identifies a file without a build-id.
static void note_use(const struct file_cache *cache, const char *name)
{
	scoped_free char *path = xasprintf("%s/%s", cache->folder, name);
	utimensat(AT_FDCWD, path,
		  (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}}, 0);
}

void file_cache_claim(struct file_cache *cache, const char *name)
{
	scoped_free char *path = xasprintf("%s/", cache->folder);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	if (cache->claims_fd < 0)
		cache->claims_fd = open_claims(cache);
	// This waits at most for one unlink().
	lock_name(cache->claims_fd, name, F_OFD_SETLKW, F_RDLCK);
	note_use(cache, name);
}

void file_cache_release(struct file_cache *cache, const char *name)
{
	note_use(cache, name);
	lock_name(cache->claims_fd, name, F_OFD_SETLK, F_UNLCK);
}

struct cached_file {
	const char *name;
	uint64_t bytes;
	int64_t used_seconds;
	long used_ns;
};

static int compare_uses(const void *left, const void *right)
{
	const struct cached_file *a = left, *b = right;
	return COMPARE(a->used_seconds, b->used_seconds) ?: COMPARE(a->used_ns, b->used_ns);
}

// "KEY-SIZE", or a draft of that, which a Kelvin that was killed leaves behind.
static bool is_kelvins(const char *name)
{
	return !fnmatch("+([0-9a-f])-+([0-9])?(.?????\?)", name, FNM_EXTMATCH);
}

void file_cache_trim(const struct file_cache *cache, uint64_t coming_bytes)
{
	scoped_fd int folder_fd = cache->folder && cache->most_bytes
					  ? open(cache->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
					  : -1;
	if (folder_fd < 0)
		return;
	scoped(strings) struct strings names = list_folder_at(folder_fd, ".");
	scoped_vec VEC(struct cached_file) files = {0};
	uint64_t bytes = coming_bytes;
	vec_for_each(name, &names) {
		struct stat file;
		if (!is_kelvins(*name) || fstatat(folder_fd, *name, &file, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(file.st_mode))
			continue;
		vec_push(&files, (struct cached_file){*name, (uint64_t)file.st_size,
						      file.st_atim.tv_sec, file.st_atim.tv_nsec});
		bytes += (uint64_t)file.st_size;
	}
	vec_sort(&files, compare_uses);
	// With a descriptor of its own, this Kelvin's claims count like any other's.
	scoped_fd int claims_fd = open_claims(cache);
	vec_for_each(file, &files) {
		if (bytes <= cache->most_bytes)
			return;
		if (!lock_name(claims_fd, file->name, F_OFD_SETLK, F_WRLCK))
			continue;
		if (!unlinkat(folder_fd, file->name, 0) || errno == ENOENT)
			bytes -= file->bytes;
		lock_name(claims_fd, file->name, F_OFD_SETLK, F_UNLCK);
	}
}
