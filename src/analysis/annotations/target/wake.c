#include "analysis/annotations/target/wake.h"

#include "base/clock.h"
#include "target/runtime/connect.h"
#include "target/runtime/keep_errno.h"

#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

// When the collector dies, the kernel wakes only one of those who wait.
#define LOOK_PERIOD_NS (50 * NS_PER_MS)

void wake_collector(struct board *board)
{
	KEEP_ERRNO;
	struct timespec period = timespec_of(LOOK_PERIOD_NS);
	int64_t end_ns = monotonic_ns() + RUNTIME_PATIENCE_MS * NS_PER_MS;
	for (uint32_t seen; (seen = board->alarm) & FUTEX_TID_MASK;) {
		if (monotonic_ns() > end_ns) // no later resume is to wait again
			atomic_compare_exchange_strong(&board->alarm, &seen, 0);
		else if (seen & FUTEX_WAITERS)
			syscall(SYS_futex, &board->alarm, (long)FUTEX_WAIT, (long)seen, &period, 0L,
				0L);
		else if (atomic_compare_exchange_strong(&board->alarm, &seen, seen | FUTEX_WAITERS))
			syscall(SYS_futex, &board->alarm, (long)FUTEX_WAKE, (long)INT_MAX, 0L, 0L,
				0L);
	}
}
