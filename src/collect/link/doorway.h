// The socket on which libraries in targets call the collector, and the callers that wait there.
#pragma once

#include "collect/link/libraries.h"

struct caller {
	int fd;
	pid_t pid; // in the collector's namespace
	int64_t arrived_ns;
	bool has_asked;
	struct channel_request request;
	enum collected_analysis service; // whose library it is, once it has asked
};

struct doorway {
	int fd;
	char *name; // NULL unless it is open
	VEC(struct caller) callers;
};

// A library does not call from a process that began with more than the collector, whose count ends
// the name. Before Linux 5.9 it is at most 1.
long seccomp_filters_of(pid_t pid);

struct error *doorway_open(struct doorway *doorway);
void doorway_deinit(struct doorway *doorway);

void doorway_add_waits(const struct doorway *doorway, struct poll_set *set);
// Takes in callers and their requests, without waiting. Those that make no sense are sent away.
void doorway_listen(struct doorway *doorway);
// Hands over a caller that had asked by the last listening, and its descriptor.
bool doorway_next(struct doorway *doorway, struct caller *caller);
