// What the agent has in place of the parts of Kelvin that need other libraries.
#include "store/trace/compress.h"

#include <pwd.h>
#include <stdio.h>

// NOLINTNEXTLINE(readability-non-const-parameter): the other definition writes there
size_t trace_compress(struct bytes plain, uint8_t *into)
{
	(void)plain;
	(void)into;
	return 0;
}

// glibc's would load the target's name services, which belong to another glibc.
struct passwd *getpwuid(uid_t uid)
{
	FILE *users = fopen("/etc/passwd", "re");
	if (!users)
		return NULL;
	struct passwd *entry;
	while ((entry = fgetpwent(users)) && entry->pw_uid != uid)
		continue;
	fclose(users);
	return entry;
}
