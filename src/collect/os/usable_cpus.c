#include "collect/os/usable_cpus.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/os/procfs.h"

#include <inttypes.h>
#include <sched.h>

// A quota changes early if at all, so each reading waits this much longer than the one before.
#define QUOTA_STEP_NS (200 * NS_PER_MS)
#define LONGEST_QUOTA_WAIT_NS (3 * NS_PER_SECOND)
// With more CPUs there are more samples, and each look also takes longer.
#define LEAST_LOOKING_GAP_NS (NS_PER_MS / 2)

enum {

	SAMPLES_PER_LOOK = 13,
	// A CPU counts if it has this fraction of the votes of the one with most.
	LEAST_VOTE_FRACTION = 50,
};

void usable_cpus_deinit(struct usable_cpus *cpus)
{
	vec_deinit(&cpus->votes);
}

// The numbers at the start of a file; -1 for each that is missing, or "max".
static void read_pair(const char *folder, const char *name, int64_t pair[2])
{
	scoped_free char *path = xasprintf("%s/%s", folder, name);
	scoped(buffer) struct buffer text = {0};
	error_free(read_file(path, 256, &text));
	char *next = buffer_text(&text);
	for (size_t i = 0; i < 2; i++)
		pair[i] = strtoll(next, &next, 10) ?: -1;
}

static uint32_t quota_of_group(const char *folder, bool is_unified)
{
	int64_t limit[2], period[2];
	read_pair(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", limit);
	if (limit[0] > 0 && !is_unified) {
		read_pair(folder, "cpu.cfs_period_us", period);
		limit[1] = period[0];
	}
	if (limit[0] <= 0 || limit[1] <= 0)
		return UINT32_MAX;
	return (uint32_t)MIN((limit[0] - 1) / limit[1] + 1, (int64_t)MOST_CPUS);
}

// The least quota of a group and those above it. In a container only the top one may be visible.
static uint32_t quota_along(const char *group, bool is_unified)
{
	// It is another container's, and what is mounted here would be Kelvin's own.
	if (starts_with(group, "/.."))
		return UINT32_MAX;
	const char *root = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
	scoped_free char *folder = xasprintf("%s%s", root, group);
	uint32_t least = UINT32_MAX;
	for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0')
		least = MIN(least, quota_of_group(folder, is_unified));
	return least;
}

// Each line of the file is ID:CONTROLLERS:PATH, with no controllers for the unified hierarchy.
static void read_quota(struct usable_cpus *cpus, pid_t tid)
{
	char text[8192];
	if (!procfs_read(tid, tid, "cgroup", text, sizeof(text)))
		return;
	uint32_t least = UINT32_MAX;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		char *controllers = strsep(&line, ":");
		for (char *name; line && (name = strsep(&controllers, ","));) {
			if (!*name || strcmp(name, "cpu") == 0)
				least = MIN(least, quota_along(line, !*name));
		}
	}
	cpus->quota = least == UINT32_MAX ? 0 : least;
}

static void look(struct usable_cpus *cpus, pid_t tid, int64_t time_ns)
{
	cpu_set_t set[MOST_CPUS / CPU_SETSIZE];
	if (sched_getaffinity(tid, sizeof(set), set))
		return;
	for (size_t cpu = 0, left = (size_t)CPU_COUNT_S(sizeof(set), set); left; cpu++) {
		if (!CPU_ISSET_S(cpu, sizeof(set), set))
			continue;
		vec_resize(&cpus->votes, MAX(cpus->votes.count, cpu + 1));
		cpus->votes.items[cpu]++;
		left--;
	}
	if (time_ns - cpus->quota_read_ns >= cpus->quota_wait_ns) {
		read_quota(cpus, tid);
		cpus->quota_read_ns = time_ns;
		cpus->quota_wait_ns =
			MIN(cpus->quota_wait_ns + QUOTA_STEP_NS, LONGEST_QUOTA_WAIT_NS);
	}
}

void usable_cpus_see(struct usable_cpus *cpus, pid_t tid, int64_t time_ns)
{
	if (++cpus->samples % SAMPLES_PER_LOOK || time_ns - cpus->looked_ns < LEAST_LOOKING_GAP_NS)
		return;
	cpus->looked_ns = time_ns;
	look(cpus, tid, time_ns);
}

void usable_cpus_write(struct usable_cpus *cpus, struct trace_writer *trace)
{
	// Until the target has done some work, it is taken to be as free as the collector.
	scoped(usable_cpus) struct usable_cpus own = {0};
	if (!cpus->votes.count && !cpus->written)
		look(&own, getpid(), monotonic_ns());
	const struct usable_cpus *seen = cpus->votes.count ? cpus : &own;
	uint64_t most = 0;
	vec_for_each(votes, &seen->votes)
		most = MAX(most, *votes);
	uint32_t count = 0;
	vec_for_each(votes, &seen->votes)
		count += *votes * LEAST_VOTE_FRACTION >= most;
	count = MIN(count, seen->quota ?: UINT32_MAX);
	if (!count || count == cpus->written)
		return;
	cpus->written = count;
	trace_write_info(trace, INFO_USABLE_CPUS, "%" PRIu32, count);
}
