// Whether memory can be read, without risking a fault.
#pragma once

#include "target/runtime/libc.h"

#include <stdint.h>
#include <sys/syscall.h>

enum { LEAST_PAGE_BYTES = 4096 };

static inline uint64_t end_of_page(uint64_t address)
{
	return (address | (LEAST_PAGE_BYTES - 1)) + 1;
}

// The kernel reads the mask before it finds that nothing can be done with it.
static inline bool is_readable(uint64_t address)
{
	return address && syscall(SYS_rt_sigprocmask, -1, address & ~UINT64_C(7), NULL, 8) &&
	       errno == EINVAL;
}

static inline bool are_readable(uint64_t start, uint64_t end)
{
	while (start < end && is_readable(start))
		start = end_of_page(start);
	return start >= end;
}
