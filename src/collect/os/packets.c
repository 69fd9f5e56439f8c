#include "collect/os/packets.h"

#include <errno.h>
#include <unistd.h>

// Linux looks for a packet first, and then whether the peer has closed. A peer that sends and
// closes between the two passes for one that sent nothing, so only a second end is believed.
ssize_t packet_receive_message(int socket, struct msghdr *message, int flags)
{
	struct msghdr as_given = *message;
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, message, flags));
	if (got)
		return got;
	*message = as_given;
	return TEMP_FAILURE_RETRY(recvmsg(socket, message, flags));
}

ssize_t packet_receive(int socket, void *bytes, size_t size, int flags)
{
	struct msghdr message = {.msg_iov = &(struct iovec){bytes, size}, .msg_iovlen = 1};
	return packet_receive_message(socket, &message, flags);
}
