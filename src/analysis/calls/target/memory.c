#include "analysis/calls/target/memory.h"

#include "analysis/calls/call_counts.h"
#include "target/runtime/libc.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REACH_BYTES (UINT64_C(0x7ff00000))
// Below this, a null pointer with an offset must still fault.
#define LOWEST_ADDRESS (UINT64_C(1) << 20)
#define SEARCH_STEP_BYTES (UINT64_C(1) << 22)

uint8_t *memory_map(void *address, size_t size, int protection, int flags, int fd)
{
	void *mapped = (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags,
				       (long)fd, 0L);
	return mapped == MAP_FAILED ? NULL : mapped;
}

void memory_unmap(const void *address, size_t size)
{
	if (address)
		syscall(SYS_munmap, address, size);
}

bool memory_protect(struct address_range range, int protection)
{
	uint64_t start = range.start - range.start % COUNTER_PAGE_BYTES;
	return syscall(SYS_mprotect, start, range.end - start, (long)protection) == 0;
}

static uint8_t *try_place(uint64_t wanted, struct address_range range, size_t size)
{
	uint8_t *area = memory_map((void *)wanted, size, PROT_NONE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	uint64_t start = (uintptr_t)area;
	if (start + size < range.start + REACH_BYTES && range.end < start + REACH_BYTES && area)
		return area;
	memory_unmap(area, size);
	return NULL;
}

uint8_t *memory_reserve_near(struct address_range range, size_t size)
{
	uint64_t page = range.start - range.start % COUNTER_PAGE_BYTES;
	uint8_t *area = try_place(0, range, size);
	// Below the module, with a page between: a program's heap grows above it.
	for (uint64_t below = size + COUNTER_PAGE_BYTES;
	     !area && below < REACH_BYTES && below + LOWEST_ADDRESS <= page;
	     below += SEARCH_STEP_BYTES)
		area = try_place(page - below, range, size);
	// A program at a fixed address has little room there. Leave its heap as much as can be.
	for (uint64_t above = REACH_BYTES - SEARCH_STEP_BYTES;
	     !area && page < REACH_BYTES && above > size + SEARCH_STEP_BYTES;
	     above -= SEARCH_STEP_BYTES)
		area = try_place(page + above - size, range, size);
	return area;
}

int memory_file(const char *name, size_t size)
{
	// Growing a file past the limit would raise SIGXFSZ.
	struct rlimit limit;
	if (syscall(SYS_getrlimit, RLIMIT_FSIZE, &limit) || limit.rlim_cur < size)
		return -1;
	int fd = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || syscall(SYS_ftruncate, fd, size) == 0)
		return fd;
	memory_file_close(&fd);
	return -1;
}

void memory_file_close(const int *fd)
{
	if (*fd >= 0)
		syscall(SYS_close, *fd);
}
