#include "collect/perf/event_probe.h"

#include "base/cleanup.h"
#include "collect/os/procfs.h"
#include "collect/perf/perf_access.h"

#include <errno.h>
#include <sys/syscall.h>

// The level above this one confines an event to a single counter.
enum { EXACT_PRECISION = 2 };

int event_open(const struct planned_event *event, struct perf_event_attr attr, pid_t tid, int cpu,
	       int group_fd)
{
	errno = ENOENT;
	for (uint32_t i = 0; i < event->encoding_count && event_is_absent(errno); i++) {
		struct perf_event_attr own = attr;
		own.type = event->encodings[i].type;
		own.config = event->encodings[i].config;
		own.config1 = event->encodings[i].config1;
		own.config2 = event->encodings[i].config2;
		int fd = (int)syscall(SYS_perf_event_open, &own, tid, cpu, group_fd,
				      PERF_FLAG_FD_CLOEXEC);
		if (fd >= 0)
			return fd;
	}
	return -1;
}

bool event_is_absent(int errnum)
{
	return errnum == ENOENT || errnum == ENODEV || errnum == EOPNOTSUPP || errnum == EINVAL;
}

// Returns on how many CPUs it opens. Where none, errno says why.
static size_t count_cpus_with(const struct planned_event *event, const struct perf_event_attr *attr)
{
	scoped_vec struct cpus cpus = {0};
	online_cpus(&cpus);
	size_t count = 0;
	int errnum = ENOENT;
	vec_for_each(cpu, &cpus) {
		scoped_fd int fd = event_open(event, *attr, 0, *cpu, -1);
		count += fd >= 0;
		errnum = fd < 0 && errno != ENOENT ? errno : errnum;
	}
	errno = errnum;
	return count;
}

static struct error *explain_refusal(const struct planned_event *event, int errnum)
{
	struct perf_event_attr cycles = perf_attr_of(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	if (event->uses_counter && perf_try(&cycles))
		return error_with_hint(
			error_new("cannot count %s: this machine has no hardware counters, as most "
				  "virtual machines have not",
				  event->name),
			"software events such as page-faults and cpu-clock work; 'kelvin "
			"-event-list' shows them");
	if (errnum == EOPNOTSUPP && event->period)
		return error_with_hint(
			error_new("cannot sample %s as it was asked for", event->name),
			"leave out its modifiers; 'kelvin -event-list' shows others");
	return error_with_hint(
		error_from_errno(errnum, "the kernel refused the event %s", event->name),
		errnum == EACCES || errnum == EPERM
			? "run Kelvin as root"
			: "'kelvin -event-list' shows what this machine has");
}

struct error *event_probe(const struct planned_event *event, struct perf_event_attr *attr,
			  bool *is_everywhere)
{
	if (attr->exclude_kernel && (event->needs_kernel || event->excludes_user)) {
		scoped_error struct error *why = perf_check_kernel();
		return error_with_hint(
			error_new("counting %s takes the right to sample the kernel", event->name),
			"%s", why ? why->hint : "run Kelvin as root");
	}
	attr->exclude_user = event->excludes_user;
	attr->exclude_kernel |= event->excludes_kernel;
	// Some counters can exclude nothing at all.
	attr->exclude_hv = attr->exclude_user || attr->exclude_kernel;
	bool takes_any = event->precision == ANY_PRECISION;
	attr->precise_ip = takes_any ? 0 : event->precision & 3U;
	size_t cpus = count_cpus_with(event, attr);
	if (!cpus)
		return explain_refusal(event, errno);
	*is_everywhere = cpus >= (size_t)sysconf(_SC_NPROCESSORS_ONLN);
	if (!takes_any)
		return NULL;
	for (attr->precise_ip = EXACT_PRECISION;
	     attr->precise_ip && count_cpus_with(event, attr) < cpus;)
		attr->precise_ip--;
	return NULL;
}
