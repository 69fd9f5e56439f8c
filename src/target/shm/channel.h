// How a library inside a target reaches the collector. Both come from one build, which the version
// confirms.
//
// The library connects to an abstract SOCK_SEQPACKET socket and sends a request. The collector
// either hangs up or replies, with descriptors for the board and, if one was asked for, a pool.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

// Its value names the socket, and starts with the collector's user id.
#define CHANNEL_VARIABLE "KELVIN_CHANNEL"

enum { CHANNEL_VERSION = 3, CHANNEL_MOST_DESCRIPTORS = 4, CHANNEL_NAME_BYTES = 32 };

enum channel_purpose {
	CHANNEL_RECORDS,  // the reply brings a pool, and ends the call
	CHANNEL_DIALOGUE, // the service takes the socket over after the reply
	CHANNEL_NOTICE,	  // the same with no reply, so that the library need not wait
	CHANNEL_PURPOSES
};

struct channel_request {
	uint32_t version, purpose;
	int64_t tid; // as the thread that waits for the reply calls itself
	int64_t asked_ns;
	char library[CHANNEL_NAME_BYTES]; // the name of its file
};

struct channel_reply {
	int64_t now_ns; // shows whether the target's clock is offset, as in a time namespace
	uint32_t pool_extents;
	uint32_t options; // the service's own
};

// Returns the address's length, or 0 if the name is too long.
static inline socklen_t channel_address(const char *name, struct sockaddr_un *address)
{
	size_t length = strlen(name);
	if (length >= sizeof(address->sun_path))
		return 0;
	*address = (struct sockaddr_un){AF_UNIX};
	memcpy(address->sun_path + 1, name, length);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

// Room for the descriptors that go with a message.
union channel_rights {
	char bytes[CMSG_SPACE(CHANNEL_MOST_DESCRIPTORS * sizeof(int))];
	size_t alignment;
};

static inline void channel_attach(struct msghdr *message, union channel_rights *rights,
				  const int *fds, size_t count)
{
	if (!count)
		return;
	*rights = (union channel_rights){0};
	message->msg_control = rights;
	message->msg_controllen = CMSG_SPACE(count * sizeof(int));
	struct cmsghdr *header = CMSG_FIRSTHDR(message);
	header->cmsg_len = CMSG_LEN(count * sizeof(int));
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(header), fds, count * sizeof(int));
}
