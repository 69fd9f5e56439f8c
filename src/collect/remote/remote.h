// A collection on another machine, from this end: the agent runs the session, and this stores its
// trace and passes on commands, signals and the program's streams.
#pragma once

#include "base/option_value.h"
#include "collect/remote/arrival.h"
#include "collect/remote/bootstrap.h"
#include "collect/remote/plan_codec.h"
#include "collect/remote/streams.h"

struct remote_plan {
	const struct remote_address *address;
	const char *tmp_dir;  // or NULL
	char *const *program; // or NULL
	struct remote_target target;
	struct words search_dirs;
	const struct listener *listener;
};

enum remote_phase { REMOTE_STARTING, REMOTE_COLLECTING, REMOTE_ENDED };

struct remote_caller {
	int fd;
	enum control_verb verb;
	// A snapshot that the agent has answered still waits for the files that were asked for.
	bool awaits_files;
	uint64_t fetched_bytes;
};

struct remote {
	struct remote_plan plan;
	// Stands in for the agent's, with its plan, its ending and the program's status. It
	// collects nothing, but takes this machine's signals and commands, and is concluded as any
	// other.
	struct session session;
	struct ssh ssh;
	struct bootstrap bootstrap;
	struct streams streams;
	struct arrival arrival;
	VEC(struct remote_caller) callers; // who have yet to be answered

	enum remote_phase phase;
	int64_t patience_ns, signalled_ns;
	uint16_t buffer_mb; // of the agent
	bool is_abandoned, has_warned_of_disk;
	struct error *failure; // of the agent, to start
};

// Starts the agent. It takes over trace_fd; `remote` must not move, and needs deinit even after an
// error.
struct error *remote_connect(struct remote *remote, struct remote_plan plan, int folder_fd,
			     int trace_fd);
// Returns once sampling is live.
struct error *remote_start(struct remote *remote, struct session_plan plan);
// Returns once the trace is closed, the files are fetched and ssh has ended.
void remote_run(struct remote *remote);
void remote_deinit(struct remote *remote);
