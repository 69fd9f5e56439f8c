// Preloaded into a load generator, counts its requests in the 8 bytes of the file $SENDS_FILE.
// pgbench and redis-benchmark tell their own counts too seldom for turns of milliseconds.
#include "base/cleanup.h"

#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

static uint64_t *sends;

__attribute__((constructor)) static void map_counter(void)
{
	const char *path = getenv("SENDS_FILE");
	scoped_fd int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
	sends = mmap(NULL, sizeof(*sends), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (sends == MAP_FAILED)
		err(1, "cannot map $SENDS_FILE");
}

__attribute__((visibility("default"))) ssize_t send(int fd, const void *buf, size_t n, int flags)
{
	++*sends;
	return sendto(fd, buf, n, flags, NULL, 0);
}
