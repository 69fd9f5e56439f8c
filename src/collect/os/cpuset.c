#include "collect/os/cpuset.h"

#include "base/cleanup.h"

#include <limits.h>
#include <sched.h>

enum { SETS = MOST_CPUS / CPU_SETSIZE, MASK_BYTES = SETS * sizeof(cpu_set_t) };

static void add_cpus(const struct cpus *cpus, cpu_set_t *mask)
{
	vec_for_each(cpu, cpus)
		CPU_SET_S(*cpu, MASK_BYTES, mask);
}

// False if it is unknown, as where the group is not mounted here.
static bool add_cpuset(pid_t pid, cpu_set_t *mask)
{
	char group[PATH_MAX];
	if (!procfs_read(pid, pid, "cpuset", group, sizeof(group)))
		return false;
	group[strcspn(group, "\n")] = '\0';
	scoped_free char *unified = xasprintf("/sys/fs/cgroup%s/cpuset.cpus.effective", group);
	scoped_free char *own = xasprintf("/sys/fs/cgroup/cpuset%s/cpuset.effective_cpus", group);
	scoped_vec struct cpus cpus = {0};
	if (!read_cpu_list(unified, &cpus) && !read_cpu_list(own, &cpus))
		return false;
	add_cpus(&cpus, mask);
	return !cpuset_is_left(&cpus, pid);
}

void cpuset_cpus(const struct pids *pids, struct cpus *cpus)
{
	online_cpus(cpus);
	cpu_set_t mask[SETS] = {0};
	vec_for_each(pid, pids) {
		if (!add_cpuset(*pid, mask) ||
		    (size_t)CPU_COUNT_S(MASK_BYTES, mask) > cpus->count / 2)
			return;
	}
	size_t kept = 0;
	vec_for_each(cpu, cpus) {
		if (CPU_ISSET_S(*cpu, MASK_BYTES, mask))
			cpus->items[kept++] = *cpu;
	}
	cpus->count = kept ?: cpus->count;
}

bool cpuset_is_left(const struct cpus *cpus, pid_t pid)
{
	cpu_set_t allowed[SETS];
	if (sched_getaffinity(pid, MASK_BYTES, allowed))
		return false;
	vec_for_each(cpu, cpus)
		CPU_CLR_S(*cpu, MASK_BYTES, allowed);
	return CPU_COUNT_S(MASK_BYTES, allowed);
}
