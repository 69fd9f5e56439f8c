#include "collect/link/channel_server.h"

#include "base/cleanup.h"
#include "collect/os/packets.h"
#include "collect/os/procfs.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

#define LONGEST_SILENCE_NS (5 * NS_PER_SECOND)

long seccomp_filters_of(pid_t pid)
{
	long count = procfs_status_number(pid, pid, "Seccomp_filters", -1);
	return count >= 0 ? count : procfs_status_number(pid, pid, "Seccomp", 0) != 0;
}

struct error *channel_server_open(struct channel_server *server)
{
	uint64_t nonce = (uint64_t)monotonic_ns();
	(void)!getrandom(&nonce, sizeof(nonce), GRND_NONBLOCK);
	scoped_free char *name = xasprintf("%u-kelvin-%016" PRIx64 "-%ld", geteuid(), nonce,
					   seccomp_filters_of(getpid()));
	struct sockaddr_un address;
	scoped_fd int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, channel_address(name, &address)) ||
	    listen(fd, SOMAXCONN))
		return error_from_errno(errno, "cannot listen for the program");
	*server = (struct channel_server){take_fd(&fd), take_pointer(&name)};
	return NULL;
}

void channel_server_deinit(struct channel_server *server)
{
	if (!server->name)
		return;
	close(server->fd);
	free(take_pointer(&server->name));
	vec_for_each(caller, &server->callers)
		close(caller->fd);
	vec_deinit(&server->callers);
}

void channel_server_add_fds(const struct channel_server *server, struct poll_set *set)
{
	if (server->name && server->callers.count < MOST_CALLERS)
		vec_push(set, (struct pollfd){server->fd, POLLIN});
	vec_for_each(caller, &server->callers)
		vec_push(set, (struct pollfd){caller->fd, POLLIN});
}

static void accept_callers(struct channel_server *server)
{
	// Even an accept that finds nobody makes a socket, and this runs with every drain.
	struct pollfd knock = {server->fd, POLLIN};
	while (server->callers.count < MOST_CALLERS && poll(&knock, 1, 0) > 0) {
		int fd = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (fd < 0)
			return;
		struct ucred peer = {0};
		socklen_t size = sizeof(peer);
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
		vec_push(&server->callers, (struct caller){fd, peer.pid, monotonic_ns()});
	}
}

// False if the caller is to be sent away.
static bool hear(struct caller *caller)
{
	struct channel_request *request = &caller->request;
	ssize_t got = packet_receive(caller->fd, request, sizeof(*request), MSG_TRUNC);
	if (got < 0 && errno == EAGAIN)
		return monotonic_ns() - caller->arrived_ns < LONGEST_SILENCE_NS;
	if (got != sizeof(*request) || request->version != CHANNEL_VERSION ||
	    request->purpose >= CHANNEL_PURPOSES)
		return false;
	for_each_analysis(analysis) {
		const struct target_library *library = library_of(analysis);
		if (library && strncmp(request->library, library->name, CHANNEL_NAME_BYTES) == 0) {
			caller->service = analysis;
			caller->has_asked = true;
		}
	}
	return caller->has_asked;
}

void channel_server_listen(struct channel_server *server)
{
	if (!server->name)
		return;
	accept_callers(server);
	size_t kept = 0;
	vec_for_each(caller, &server->callers) {
		if (caller->has_asked || hear(caller))
			server->callers.items[kept++] = *caller;
		else
			close(caller->fd);
	}
	server->callers.count = kept;
}

bool channel_server_next(struct channel_server *server, struct caller *caller)
{
	vec_for_each(waiting, &server->callers) {
		if (!waiting->has_asked)
			continue;
		*caller = *waiting;
		*waiting = server->callers.items[--server->callers.count];
		return true;
	}
	return false;
}
