#include "base/memory.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

size_t read_memory_of(pid_t tid, uint64_t address, void *into, size_t size)
{
	struct iovec here = {into, size}, there = {(void *)address, size};
	ssize_t got = process_vm_readv(tid, &here, 1, &there, 1, 0);
	// A kernel may be built without the call, and Docker before 19.03 refuses it.
	if (got < 0 && (errno == ENOSYS || errno == EPERM)) {
		scoped_free char *path = xasprintf("/proc/%d/mem", tid);
		scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
		got = fd < 0 ? -1 : pread(fd, into, size, (off_t)address);
	}
	return (size_t)MAX(got, 0);
}
