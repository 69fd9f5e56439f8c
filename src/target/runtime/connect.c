#include "target/runtime/connect.h"

#include "base/clock.h"
#include "target/runtime/keep_errno.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic(struct board *) mapped_board;
static _Atomic int64_t clock_offset_ns;

// Kept for forked children, whose program may have cleared its environment by then.
static struct {
	struct sockaddr_un address;
	uid_t user;
	_Atomic socklen_t length; // stored last
} collector;

int64_t runtime_now_ns(void)
{
	return monotonic_ns() + atomic_load_explicit(&clock_offset_ns, memory_order_relaxed);
}

void runtime_note_omission(enum board_omission omission)
{
	struct board *board = mapped_board;
	if (board)
		board->omissions |= omission;
}

static void close_descriptor(int *fd)
{
	if (*fd >= 0)
		syscall(SYS_close, *fd);
	*fd = -1;
}

void runtime_hang_up(struct runtime_connection *connection)
{
	KEEP_ERRNO;
	close_descriptor(&connection->socket);
	close_descriptor(&connection->pool_fd);
}

static bool wait_for(int socket, short event, int timeout_ms)
{
	int64_t end_ns = monotonic_ns() + timeout_ms * NS_PER_MS;
	for (int64_t left_ns; (left_ns = end_ns - monotonic_ns()) > 0;) {
		struct timespec left = timespec_of(left_ns);
		struct pollfd wanted = {socket, event};
		long ready = syscall(SYS_ppoll, &wanted, 1, &left, NULL, 0);
		if (ready >= 0 || errno != EINTR)
			return ready > 0;
	}
	return false;
}

bool runtime_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
	KEEP_ERRNO;
	struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
	union channel_rights rights;
	channel_attach(&message, &rights, fds, fd_count);
	return wait_for(socket, POLLOUT, RUNTIME_PATIENCE_MS) &&
	       syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == (long)size;
}

ssize_t runtime_receive(int socket, void *bytes, size_t size, int *fds, size_t fd_count,
			int timeout_ms)
{
	KEEP_ERRNO;
	union channel_rights rights = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = CMSG_LEN(fd_count * sizeof(int))};
	for (size_t i = 0; i < fd_count; i++)
		fds[i] = -1;
	if (!wait_for(socket, POLLIN, timeout_ms))
		return -1;
	long got = syscall(SYS_recvmsg, socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
	if (header && fd_count && header->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
	return got > 0 ? got : -1;
}

static bool find_collector(void)
{
	const char *name = collector.length ? NULL : libc_variable(CHANNEL_VARIABLE);
	if (name) {
		collector.user = (uid_t)leading_number(name);
		collector.length = channel_address(name, &collector.address);
	}
	return collector.length;
}

// Once the collector is gone, anyone can take its name.
static bool is_collector(int socket)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	return syscall(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (peer.uid == collector.user || peer.uid == 0 || peer.uid == syscall(SYS_geteuid));
}

// The socket does not block, so a full backlog of callers shows as EAGAIN.
static bool dial(int socket)
{
	int64_t end_ns = monotonic_ns() + RUNTIME_PATIENCE_MS * NS_PER_MS;
	while (syscall(SYS_connect, socket, &collector.address, collector.length)) {
		if (errno != EAGAIN || monotonic_ns() > end_ns)
			return false;
		kernel_sleep_ns(NS_PER_MS);
	}
	return is_collector(socket);
}

static struct board *map_board(int fd)
{
	if (mapped_board)
		return mapped_board;
	// Threads may race here, and those that lose unmap their own.
	struct board *none = NULL;
	struct board *board = mmap(NULL, BOARD_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (board != MAP_FAILED && !atomic_compare_exchange_strong(&mapped_board, &none, board))
		munmap(board, BOARD_BYTES);
	return mapped_board;
}

static bool greet(struct runtime_connection *connection, struct channel_request request)
{
	int fds[2];
	struct channel_reply *reply = &connection->reply;
	if (!runtime_send(connection->socket, &request, sizeof(request), NULL, 0))
		return false;
	if (request.purpose == CHANNEL_NOTICE)
		return true;
	ssize_t got = runtime_receive(connection->socket, reply, sizeof(*reply), fds, 2,
				      RUNTIME_PATIENCE_MS);
	int64_t answered_ns = monotonic_ns();
	connection->pool_fd = fds[1];
	if (got == sizeof(*reply)) {
		connection->board = map_board(fds[0]);
		// The collector read its clock between the question and the answer. If that time is
		// not between them on this clock, the program is in a time namespace.
		bool is_offset = reply->now_ns < request.asked_ns || reply->now_ns > answered_ns;
		clock_offset_ns = is_offset ? reply->now_ns - answered_ns : 0;
	}
	close_descriptor(&fds[0]);
	return connection->board;
}

bool runtime_connect(enum channel_purpose purpose, struct runtime_connection *connection)
{
	KEEP_ERRNO;
	*connection = (struct runtime_connection){.socket = -1, .pool_fd = -1};
	if (!find_collector())
		return false;
	struct channel_request request = {CHANNEL_VERSION, purpose, syscall(SYS_gettid),
					  monotonic_ns()};
	memcpy(request.library, runtime_library.name, sizeof(request.library));
	connection->socket =
		(int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (connection->socket >= 0 && dial(connection->socket) && greet(connection, request))
		return true;
	runtime_hang_up(connection);
	return false;
}
