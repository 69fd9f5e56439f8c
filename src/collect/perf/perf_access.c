#include "collect/perf/perf_access.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "collect/os/container.h"
#include "collect/os/procfs.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

// The highest perf_event_paranoid that allows each.
enum { PARANOID_WHOLE_SYSTEM = 0, PARANOID_KERNEL = 1, PARANOID_USER = 2 };

struct perf_event_attr perf_attr_of(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.type = type,
		.size = sizeof(struct perf_event_attr),
		.config = config,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
		.sample_id_all = 1,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	struct perf_event_attr copy = *attr; // the kernel may write to it
	return (int)syscall(SYS_perf_event_open, &copy, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int try_on(const struct perf_event_attr *attr, pid_t tid)
{
	scoped_fd int fd = perf_open(attr, tid, sched_getcpu());
	return fd < 0 ? errno : 0;
}

int perf_try(const struct perf_event_attr *attr)
{
	return try_on(attr, 0);
}

// CAP_PERFMON came with Linux 5.8, and does not pass the levels that Debian and Ubuntu add.
const char *perf_capability(void)
{
	enum { PERFMON = 38 };
	bool suffices = prctl(PR_CAPBSET_READ, PERFMON) >= 0 &&
			kernel_setting("perf_event_paranoid", 0) <= PARANOID_USER;
	return suffices ? "PERFMON" : "SYS_ADMIN";
}

static struct error *with_cure(struct error *err, int errnum, long most_paranoid)
{
	long paranoid = kernel_setting("perf_event_paranoid", most_paranoid);
	scoped_free char *capability = paranoid > most_paranoid
					       ? cure_by_holding(perf_capability())
					       : cure_by_opening_filter(perf_capability());
	if (errnum == EACCES && paranoid > most_paranoid)
		return error_with_hint(err,
				       "kernel.perf_event_paranoid is %ld: run 'sudo sysctl "
				       "kernel.perf_event_paranoid=%ld'%s, or %s",
				       paranoid, most_paranoid, if_contained(" on the host"),
				       is_contained() ? capability : "run Kelvin as root");
	if (errnum == EMFILE || errnum == ENFILE)
		return error_with_hint(err, "raise 'ulimit -n'");
	if (has_seccomp_filter())
		return error_with_hint(err,
				       "a seccomp filter blocks it: %s, or with " UNCONFINED_CURE,
				       capability);
	if (errnum == EACCES || errnum == EPERM)
		return error_with_hint(
			err, "a security policy blocks it: run Kelvin as root, with CAP_%s%s",
			perf_capability(),
			if_contained("; start the container with '--security-opt label=disable' "
				     "(Kubernetes: securityContext.seLinuxOptions.type: spc_t)"));
	return error_with_hint(err, "use Linux 4.18 or later, built with CONFIG_PERF_EVENTS");
}

// Tries a timer on the caller, with a `tid` of 0, or on all of its CPU, with -1.
static struct error *check(const char *what, pid_t tid, long most_paranoid)
{
	struct perf_event_attr timer = perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	timer.exclude_kernel = most_paranoid != PARANOID_KERNEL;
	int errnum = try_on(&timer, tid);
	if (!errnum)
		return NULL;
	return with_cure(error_from_errno(errnum, "perf_event_open cannot sample %s", what), errnum,
			 most_paranoid);
}

struct error *perf_check_sampling(void)
{
	return check("programs", 0, PARANOID_USER);
}

struct error *perf_check_kernel(void)
{
	return check("the kernel", 0, PARANOID_KERNEL);
}

struct error *perf_check_whole_system(void)
{
	return check("the whole machine", -1, PARANOID_WHOLE_SYSTEM);
}
