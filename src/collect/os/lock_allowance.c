#include "collect/os/lock_allowance.h"

#include "base/macros.h"
#include "collect/os/procfs.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { USUAL_KIB_PER_CPU = 516 };

static bool may_lock_any(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
	syscall(SYS_capget, &header, sets);
	return sets[0].effective & 1U << CAP_IPC_LOCK ||
	       kernel_setting("perf_event_paranoid", 0) < 0;
}

// The kernel charges a pool that the user's processes share, and only then each one's own limit.
// The first to come could so empty the pool, and the two do not add up.
uint64_t lock_allowance_share(uint32_t collectors)
{
	struct rlimit own = {0};
	if (collectors < 2 || may_lock_any() || getrlimit(RLIMIT_MEMLOCK, &own))
		return UINT64_MAX;
	uint64_t kib_per_cpu = (uint64_t)kernel_setting("perf_event_mlock_kb", USUAL_KIB_PER_CPU);
	uint64_t pool = (kib_per_cpu << 10) * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	return MAX(pool / collectors, (uint64_t)own.rlim_cur);
}
