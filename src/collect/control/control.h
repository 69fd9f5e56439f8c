// The channel through which commands reach a running collection.
//
// It is an abstract Unix socket named after the result folder's device and inode, so it needs
// nothing of the file system: paths of any length work, NFS does, and a kill leaves nothing behind.
// Each side asks the kernel who the other is. Once the folder has been removed, the name comes from
// the path that it had.
#pragma once

#include "collect/sampler/sampler.h"

// These numbers go over the socket.
enum control_verb {
	CONTROL_PAUSE = 1,
	CONTROL_RESUME = 2,
	CONTROL_MARK = 3,
	CONTROL_STATUS = 4,
	CONTROL_STOP = 5,
	CONTROL_DETACH = 6,
	CONTROL_CANCEL = 7,
	// Its label is a token for the trace, and its answer the type of the collection.
	CONTROL_SNAPSHOT = 8,
};

static inline bool control_is_verb(unsigned number)
{
	return number >= CONTROL_PAUSE && number <= CONTROL_SNAPSHOT;
}

static inline bool control_ends_session(enum control_verb verb)
{
	return verb >= CONTROL_STOP && verb <= CONTROL_CANCEL;
}

// The answer to CONTROL_STATUS has these words if, and only if, the collection is paused.
#define CONTROL_STATE_PAUSED "is paused"

enum { CONTROL_MOST_LABEL_BYTES = 4000, CONTROL_MOST_TEXT_BYTES = 4096 };

struct control_request {
	int fd;
	enum control_verb verb;
	char label[CONTROL_MOST_TEXT_BYTES + 1];
};

struct control_server {
	int fd;	       // -1 if it is not listening
	int folder_fd; // the caller's
	char *place;   // the folder's path, until the socket is named after it
	VEC(uid_t) permitted;
	VEC(int) callers; // whose request has not come yet
};

struct error *control_listen(struct control_server *server, int folder_fd);
void control_server_deinit(struct control_server *server);
// Call it now and then, while the folder's descriptor is open.
void control_outlive_folder(struct control_server *server);
void control_add_fds(const struct control_server *server, struct poll_set *set);
// False if no request is waiting. Each one must be answered.
bool control_next(struct control_server *server, struct control_request *request);
void control_answer(int fd, bool done, const char *text);
// The user at the other end.
uid_t control_peer(int fd);

// Sends a command and waits until it has taken effect; the caller frees the answer. The error's
// errnum is ECONNREFUSED if no collection is listening.
struct error *control_send(const char *folder, enum control_verb verb, const char *label,
			   char **answer);
// The two halves of that. The second closes the descriptor.
struct error *control_call(const char *folder, enum control_verb verb, const char *label,
			   int *call_fd);
struct error *control_await(const char *folder, int call_fd, char **answer);
