#include "collect/control/control.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/os/packets.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <xxhash.h>

enum { BACKLOG = 64, MOST_ACCEPTS_AT_ONCE = 16 };

// A request is its verb and then its label; an answer, whether it was done and then its text.
struct packet {
	uint8_t code;
	char text[CONTROL_MOST_TEXT_BYTES + 1];
};

struct address {
	struct sockaddr_un name;
	socklen_t size;
};

static struct address address_of(const char *kind, uintmax_t device, uintmax_t number)
{
	struct address address = {{AF_UNIX}};
	int length = snprintf(address.name.sun_path + 1, sizeof(address.name.sun_path) - 1,
			      "%s-%jx-%jx", kind, device, number);
	address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	return address;
}

static struct address address_of_folder(const struct stat *folder)
{
	return address_of("kelvin", folder->st_dev, folder->st_ino);
}

// Containers that share a network have the same paths, under other roots.
static struct address address_of_place(const char *place)
{
	struct stat root = {0};
	stat("/", &root);
	return address_of("kelvin-removed", root.st_dev,
			  XXH3_64bits_withSeed(place, strlen(place), root.st_ino));
}

// These two return -1 with errno set.
static int listen_at(struct address address)
{
	scoped_fd int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address.name, address.size) ||
	    listen(fd, BACKLOG))
		return -1;
	return take_fd(&fd);
}

static int connect_to(struct address address)
{
	scoped_fd int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address.name, address.size))
		return -1;
	return take_fd(&fd);
}

uid_t control_peer(int fd)
{
	struct ucred peer = {.uid = (uid_t)-1};
	socklen_t size = sizeof(peer);
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer.uid;
}

static void send_packet(int fd, uint8_t code, const char *text)
{
	struct packet packet = {code};
	size_t length = strnlen(text, CONTROL_MOST_TEXT_BYTES);
	memcpy(packet.text, text, length);
	send(fd, &packet, 1 + length, MSG_NOSIGNAL);
}

static ssize_t receive_packet(int fd, struct packet *packet)
{
	*packet = (struct packet){0};
	return packet_receive(fd, packet, sizeof(*packet) - 1, 0);
}

struct error *control_listen(struct control_server *server, int folder_fd)
{
	*server = (struct control_server){.fd = -1, .folder_fd = folder_fd};
	struct stat folder, parent;
	if (fstat(folder_fd, &folder) || (server->fd = listen_at(address_of_folder(&folder))) < 0)
		return error_from_errno(errno, "cannot listen for commands");
	scoped_free char *link = xasprintf("/proc/self/fd/%d", folder_fd);
	server->place = realpath(link, NULL);

	vec_push(&server->permitted, 0);
	vec_push(&server->permitted, geteuid());
	if (fstatat(folder_fd, "..", &parent, 0) == 0)
		vec_push(&server->permitted, parent.st_uid);
	const char *behind_sudo = getenv("SUDO_UID");
	uint64_t uid;
	if (behind_sudo && parse_unsigned(behind_sudo, &uid) && uid < (uid_t)-1)
		vec_push(&server->permitted, (uid_t)uid);
	return NULL;
}

void control_server_deinit(struct control_server *server)
{
	close_fd(&server->fd);
	vec_for_each(fd, &server->callers)
		close(*fd);
	vec_deinit(&server->callers);
	vec_deinit(&server->permitted);
	free(take_pointer(&server->place));
}

void control_add_fds(const struct control_server *server, struct poll_set *set)
{
	vec_push(set, (struct pollfd){server->fd, POLLIN});
	vec_for_each(fd, &server->callers)
		vec_push(set, (struct pollfd){*fd, POLLIN});
}

void control_answer(int fd, bool done, const char *text)
{
	send_packet(fd, done, text);
	close(fd);
}

static bool is_permitted(const struct control_server *server, uid_t uid)
{
	vec_for_each(permitted, &server->permitted) {
		if (*permitted == uid)
			return true;
	}
	return false;
}

static void accept_callers(struct control_server *server)
{
	for (int i = 0; i < MOST_ACCEPTS_AT_ONCE; i++) {
		int fd = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (fd < 0)
			return;
		if (is_permitted(server, control_peer(fd)))
			vec_push(&server->callers, fd);
		else
			control_answer(
				fd, false,
				"permission denied: only the collector's owner, root, the user "
				"behind its sudo and the owner of the result's parent folder "
				"may control it; use sudo");
	}
}

void control_outlive_folder(struct control_server *server)
{
	struct stat folder;
	if (!server->place || fstat(server->folder_fd, &folder) || folder.st_nlink)
		return;
	int fd = listen_at(address_of_place(server->place));
	if (fd < 0)
		return;
	accept_callers(server);
	close(server->fd);
	server->fd = fd;
	free(take_pointer(&server->place));
}

bool control_next(struct control_server *server, struct control_request *request)
{
	accept_callers(server);
	for (size_t i = server->callers.count; i--;) {
		struct packet packet;
		int fd = server->callers.items[i];
		if (receive_packet(fd, &packet) < 0 && errno == EAGAIN)
			continue;
		server->callers.items[i] = server->callers.items[--server->callers.count];
		if (!control_is_verb(packet.code)) {
			control_answer(fd, false,
				       "the collector does not know this command: use the Kelvin "
				       "that started it");
			continue;
		}
		*request = (struct control_request){fd, packet.code};
		memcpy(request->label, packet.text, sizeof(request->label));
		return true;
	}
	return false;
}

struct error *control_call(const char *folder, enum control_verb verb, const char *label,
			   int *call_fd)
{
	struct stat status = {0};
	bool exists = stat(folder, &status) == 0;
	scoped_free char *place = path_resolve(folder) ?: xstrdup(folder);
	scoped_fd int fd = exists ? connect_to(address_of_folder(&status)) : -1;
	if (fd < 0 && (fd = connect_to(address_of_place(place))) < 0)
		return error_from_errno(errno, "cannot reach the collector of %s", folder);
	if (!exists)
		stat(dirname(place), &status);
	// Anyone can take an abstract name, but only these could have written the result.
	uid_t peer = control_peer(fd);
	if (peer != 0 && peer != geteuid() && peer != status.st_uid &&
	    !(status.st_mode & (S_IWGRP | S_IWOTH)))
		return error_from_errno(ECONNREFUSED, "cannot reach the collector of %s", folder);

	send_packet(fd, (uint8_t)verb, label ? label : "");
	*call_fd = take_fd(&fd);
	return NULL;
}

struct error *control_await(const char *folder, int call_fd, char **answer)
{
	scoped_fd int fd = call_fd;
	struct packet packet;
	// A refusal that did not wait for the request comes behind a reset.
	ssize_t got = receive_packet(fd, &packet);
	if (got < 0 && errno == ECONNRESET)
		got = receive_packet(fd, &packet);
	if (got <= 0)
		return error_with_hint(
			error_new("the collector of %s ended before it answered", folder),
			"what it collected is there: run 'kelvin -report summary'");
	if (!packet.code)
		return error_new("%s", packet.text);
	*answer = xstrdup(packet.text);
	return NULL;
}

struct error *control_send(const char *folder, enum control_verb verb, const char *label,
			   char **answer)
{
	int fd = -1;
	TRY(control_call(folder, verb, label, &fd));
	return control_await(folder, fd, answer);
}
