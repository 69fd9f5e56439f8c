#include "collect/link/shared_file.h"

#include "base/cleanup.h"
#include "target/shm/channel.h"

#include <fcntl.h>
#include <sys/mman.h>

int shared_file_create(const char *name, size_t size)
{
	scoped_fd int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || ftruncate(fd, (off_t)size) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return -1;
	return take_fd(&fd);
}

void *shared_file_map(int fd, size_t size)
{
	void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return mapped == MAP_FAILED ? NULL : mapped;
}

bool shared_file_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
	struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
	union channel_rights rights;
	channel_attach(&message, &rights, fds, fd_count);
	return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)size;
}
