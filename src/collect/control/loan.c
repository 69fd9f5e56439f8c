#include "collect/control/loan.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/result_files.h"
#include "base/text.h"
#include "collect/control/control.h"
#include "collect/os/packets.h"
#include "collect/record/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>

// A packet has this code, and then for each descriptor a text: a module's id or a root's name.
enum { LOAN_CODE = 'L', FILES_PER_PACKET = 128, MOST_TEXT_BYTES = 32, MOST_MODULES = 1 << 20 };

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(FILES_PER_PACKET * sizeof(int))];
};

struct parcel {
	int socket;
	struct buffer texts;
	int fds[FILES_PER_PACKET];
	size_t count;
};

void loan_deinit(struct loan *loan)
{
	vec_for_each(fd, &loan->module_fds)
		close_fd(fd);
	vec_deinit(&loan->module_fds);
	vec_for_each(root, &loan->roots)
		held_root_deinit(root);
	vec_deinit(&loan->roots);
}

// The socket does not block, so a caller who does not read goes without.
static void send_parcel(struct parcel *parcel)
{
	size_t size = parcel->count * sizeof(int);
	union rights rights;
	memset(&rights, 0, sizeof(rights));
	rights.header.cmsg_len = CMSG_LEN(size);
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&rights.header), parcel->fds, size);
	struct iovec parts[] = {{&(char){LOAN_CODE}, 1}, {parcel->texts.data, parcel->texts.size}};
	struct msghdr message = {.msg_iov = parts,
				 .msg_iovlen = COUNT_OF(parts),
				 .msg_control = &rights,
				 .msg_controllen = CMSG_SPACE(size)};
	if (parcel->count)
		sendmsg(parcel->socket, &message, MSG_NOSIGNAL);
	while (parcel->count)
		close(parcel->fds[--parcel->count]);
	parcel->texts.size = 0;
}

static void parcel_deinit(struct parcel *parcel)
{
	send_parcel(parcel);
	buffer_deinit(&parcel->texts);
}

// Takes over the descriptor.
static void add(struct parcel *parcel, const char *text, int fd)
{
	if (fd < 0)
		return;
	buffer_append(&parcel->texts, text, strlen(text) + 1);
	parcel->fds[parcel->count++] = fd;
	if (parcel->count == FILES_PER_PACKET)
		send_parcel(parcel);
}

static bool may_read(uid_t user, int fd)
{
	struct stat file;
	return !fstat(fd, &file) && (file.st_uid == user || file.st_mode & S_IROTH);
}

// A user of 0 gets any file.
static void lend(struct parcel *parcel, const struct code_module *module, uid_t user)
{
	scoped_fd int fd = module_open_file(module);
	scoped_free char *id = xasprintf("%" PRIu32, module->id);
	if (!user || may_read(user, fd))
		add(parcel, id, take_fd(&fd));
}

void loan_send(int caller_fd, int folder_fd, const struct modules *modules)
{
	uid_t user = control_peer(caller_fd);
	bool is_trusted = user == 0 || user == geteuid();
	struct stat trace;
	if (!is_trusted &&
	    (fstatat(folder_fd, RESULT_TRACE, &trace, AT_SYMLINK_NOFOLLOW) || trace.st_uid != user))
		return;
	scoped(parcel) struct parcel parcel = {caller_fd};
	scoped_vec VEC(const struct code_module *) in_place = {0};
	vec_for_each(each, &modules->all) {
		const struct code_module *module = *each;
		if (!module->id || module->type != TRACE_MODULE_FILE)
			continue;
		if (module_is_in_place(module))
			vec_push(&in_place, module);
		else
			lend(&parcel, module, is_trusted ? 0 : user);
	}
	// These may be gone by the time that they are read, but must leave the caller descriptors.
	in_place.count = MIN(in_place.count, (size_t)getdtablesize() / 4);
	vec_for_each(module, &in_place)
		lend(&parcel, *module, is_trusted ? 0 : user);
	for (size_t i = 0; is_trusted && i < modules->roots.count; i++)
		add(&parcel, modules->roots.items[i].name,
		    fcntl(modules->roots.items[i].fd, F_DUPFD_CLOEXEC, 0));
}

static void borrow(struct loan *loan, const char *text, int lent_fd)
{
	scoped_fd int fd = lent_fd;
	uint64_t id;
	struct stat file;
	if (*text == '/') {
		char *reach = xasprintf("/proc/self/fd/%d", fd);
		vec_push(&loan->roots, (struct held_root){xstrdup(text), reach, take_fd(&fd), -1});
	} else if (parse_unsigned(text, &id) && id < MOST_MODULES && !fstat(fd, &file) &&
		   S_ISREG(file.st_mode)) {
		while (loan->module_fds.count <= id)
			vec_push(&loan->module_fds, -1);
		close_fd(&loan->module_fds.items[id]);
		loan->module_fds.items[id] = take_fd(&fd);
	}
}

// A refusal that did not wait for the request comes behind a reset, which this takes.
static bool is_parcel_next(int socket)
{
	char code = 0;
	return packet_receive(socket, &code, 1, MSG_PEEK) == 1 && code == LOAN_CODE;
}

void loan_receive(int call_fd, struct loan *loan)
{
	while (is_parcel_next(call_fd)) {
		char texts[1 + FILES_PER_PACKET * MOST_TEXT_BYTES];
		union rights rights;
		struct msghdr message = {.msg_iov = &(struct iovec){texts, sizeof(texts)},
					 .msg_iovlen = 1,
					 .msg_control = &rights,
					 .msg_controllen = sizeof(rights)};
		ssize_t got = recvmsg(call_fd, &message, MSG_CMSG_CLOEXEC);
		const struct cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
		if (!header || header->cmsg_type != SCM_RIGHTS)
			continue;
		struct reader in = reader_of(texts + 1, (size_t)got - 1);
		for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
			int fd;
			memcpy(&fd, CMSG_DATA(header) + at, sizeof(fd));
			borrow(loan, reader_string(&in), fd);
		}
	}
}
