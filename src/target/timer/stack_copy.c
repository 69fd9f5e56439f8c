#include "target/timer/stack_copy.h"

#include "base/macros.h"
#include "target/runtime/connect.h"
#include "target/runtime/pages.h"

#include <sys/syscall.h>
#include <sys/uio.h>

enum { FIRST_FRAMES_BYTES = 2048 };

// This much of the thread's own stack is known to be readable.
static RUNTIME_THREAD_LOCAL uint64_t bottom, top;

void stack_copy_find_top(void)
{
	bottom = (uint64_t)__builtin_frame_address(0);
	top = bottom + FIRST_FRAMES_BYTES;
	if (!is_readable(top - 1))
		top = end_of_page(bottom);
}

static bool is_near_own_top(uint64_t sp, size_t most_bytes)
{
	if (sp < bottom && top - sp > most_bytes)
		return false;
	if (!are_readable(sp, bottom))
		return false;
	bottom = MIN(bottom, sp);
	return sp < top;
}

size_t stack_copy(void *into, uint64_t sp, size_t most_bytes)
{
	uint64_t end = top;
	if (!is_near_own_top(sp, most_bytes)) {
		// What follows a fiber's stack may be unmapped at any moment, so the kernel copies.
		struct iovec here = {into, most_bytes}, there = {(void *)sp, most_bytes};
		long got =
			syscall(SYS_process_vm_readv, syscall(SYS_gettid), &here, 1L, &there, 1L);
		if (got > 0)
			return (size_t)got;
		end = is_readable(sp) ? end_of_page(sp) : sp;
	}
	size_t size = MIN(end - sp, most_bytes);
	memcpy(into, (const void *)sp, size);
	return size;
}
