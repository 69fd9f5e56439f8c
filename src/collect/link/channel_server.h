// The socket on which libraries in targets call the collector, and the callers that wait there.
#pragma once

#include "collect/link/libraries.h"

enum {
	// Anyone on the machine can connect, so silent callers must not crowd out the rest.
	MOST_CALLERS = 256,
	// With those that the kernel holds, which are one more than the backlog.
	CHANNEL_MOST_WAITING = MOST_CALLERS + SOMAXCONN + 1,
};

struct caller {
	int fd;
	pid_t pid; // in the collector's namespace
	int64_t arrived_ns;
	bool has_asked;
	struct channel_request request;
	enum collected_analysis service; // whose library it is, once it has asked
};

struct channel_server {
	int fd;
	char *name; // NULL unless it is open
	VEC(struct caller) callers;
};

// A library does not call from a process that began with more than the collector, whose count ends
// the name. Before Linux 5.9 it is at most 1.
long seccomp_filters_of(pid_t pid);

struct error *channel_server_open(struct channel_server *server);
void channel_server_deinit(struct channel_server *server);

void channel_server_add_fds(const struct channel_server *server, struct poll_set *set);
// Takes in callers and their requests, without waiting. Those that make no sense are sent away.
void channel_server_listen(struct channel_server *server);
// Hands over a caller that had asked by the last listening, and its descriptor.
bool channel_server_next(struct channel_server *server, struct caller *caller);
