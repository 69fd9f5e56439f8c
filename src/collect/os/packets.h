// Receiving on a Unix socket of type SOCK_SEQPACKET.
#pragma once

#include <sys/socket.h>

// As recvmsg() and recv(), but no signal interrupts them, and 0 means that no packet is left.
ssize_t packet_receive_message(int socket, struct msghdr *message, int flags);
ssize_t packet_receive(int socket, void *bytes, size_t size, int flags);
