#include "collect/os/platform.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/info_keys.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>

char *user_name(uid_t uid)
{
	const struct passwd *entry = getpwuid(uid);
	return entry ? xstrdup(entry->pw_name) : xasprintf("%u", uid);
}

uint64_t raise_descriptor_limit(void)
{
	struct rlimit limit = {0};
	getrlimit(RLIMIT_NOFILE, &limit);
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max})
		       ? limit.rlim_cur
		       : limit.rlim_max;
}

// What follows `key` and its separator on the file's first line that starts with it; or NULL.
static char *read_field(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return NULL;
	scoped_free char *line = NULL;
	char *value = NULL;
	for (size_t capacity = 0; !value && getline(&line, &capacity, file) > 0;) {
		if (strncmp(line, key, strlen(key)) != 0)
			continue;
		const char *start = line + strlen(key) + strspn(line + strlen(key), " \t:=\"");
		value = xstrndup(start, strcspn(start, "\"\n"));
	}
	fclose(file);
	return value;
}

void platform_describe(struct trace_writer *trace)
{
	struct utsname system = {0};
	uname(&system);
	scoped_free char *distribution = read_field("/etc/os-release", "PRETTY_NAME");
	scoped_free char *cpu = read_field("/proc/cpuinfo", "model name");
	scoped_free char *megahertz = read_field("/proc/cpuinfo", "cpu MHz");
	scoped_free char *user = user_name(geteuid());
	trace_write_info(trace, INFO_KELVIN_VERSION, "%s", KELVIN_VERSION);
	trace_write_info(trace, INFO_HOST, "%s", system.nodename);
	trace_write_info(trace, INFO_SYSTEM, "%s%s%s %s", distribution ? distribution : "",
			 distribution ? ", " : "", system.sysname, system.release);
	trace_write_info(trace, INFO_MACHINE, "%s", system.machine);
	trace_write_info(trace, INFO_USER, "%s", user);
	trace_write_info(trace, INFO_START_UNIX_NS, "%" PRId64, clock_read_ns(CLOCK_REALTIME));
	trace_write_info(trace, INFO_CPU_COUNT, "%ld", sysconf(_SC_NPROCESSORS_ONLN));
	if (cpu)
		trace_write_info(trace, INFO_CPU_NAME, "%s", cpu);
	if (megahertz)
		trace_write_info(trace, INFO_CPU_HZ, "%.0f", strtod(megahertz, NULL) * 1e6);
}
