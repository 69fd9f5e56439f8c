#include "target/runtime/preload_list.h"

#include "target/runtime/libc.h"
#include "target/shm/preloads.h"

#include <alloca.h>
#include <limits.h>

#define HEAD "LD_PRELOAD="
#define HEAD_BYTES (sizeof(HEAD) - 1)

struct preload_entry {
	const char *start, *end;
	bool is_own;
};

static struct preload_entry entry_at(const char *start)
{
	const char *end = start, *name = start;
	for (; *end && *end != ':' && *end != ' '; end++)
		name = *end == '/' ? end + 1 : name;
	return (struct preload_entry){start, end,
				      strncmp(name, LIBRARY_PREFIX, strlen(LIBRARY_PREFIX)) == 0};
}

#define for_each_entry(entry, variable)                                                            \
	for (struct preload_entry entry = entry_at((variable) + HEAD_BYTES); *(entry).start;       \
	     (entry) = entry_at((entry).end + (*(entry).end != '\0')))

ptrdiff_t preloads_find(char *const *environment)
{
	for (ptrdiff_t i = 0; environment && environment[i]; i++) {
		if (strncmp(environment[i], HEAD, HEAD_BYTES) != 0)
			continue;
		for_each_entry(entry, environment[i])
		{
			if (entry.is_own)
				return i;
		}
	}
	return -1;
}

static __attribute__((noinline)) bool is_readable(struct preload_entry entry)
{
	size_t length = (size_t)(entry.end - entry.start);
	if (length >= PATH_MAX)
		return false;
	char *path = memcpy(alloca(length + 1), entry.start, length);
	path[length] = '\0';
	return syscall(SYS_faccessat, (long)AT_FDCWD, path, (long)R_OK) == 0;
}

bool preloads_are_readable(const char *variable)
{
	for_each_entry(entry, variable)
	{
		if (entry.is_own && !is_readable(entry))
			return false;
	}
	return true;
}

bool preloads_strip(const char *variable, char *into)
{
	size_t length = HEAD_BYTES;
	memcpy(into, HEAD, HEAD_BYTES);
	for_each_entry(entry, variable)
	{
		// An entry is kept with the separator before it.
		const char *from = entry.start - (length > HEAD_BYTES);
		while (!entry.is_own && from < entry.end)
			into[length++] = *from++;
	}
	into[length] = '\0';
	return length > HEAD_BYTES;
}
