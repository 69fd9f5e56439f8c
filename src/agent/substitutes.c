// What the agent has in place of the parts of Kelvin that need other libraries.
#include "analysis/annotations/collect/service.h"
#include "analysis/waits/collect/service.h"
#include "collect/link/services.h"
#include "collect/link/timer_samples.h"
#include "store/trace/compress.h"

#include <pwd.h>
#include <stdio.h>

// Counting calls needs the disassembler and the symbol readers.
const struct link_service *const link_services[CHANNEL_SERVICES] = {
	[SERVICE_ITT] = &annotations_service,
	[SERVICE_INTERPOSE] = &waits_service,
	[SERVICE_TIMER] = &timer_service,
};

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
