// Logs in, and starts the agent in a private folder there, with nothing but the target's shell and
// its basic commands. It takes one connection, so a password is asked for once.
#pragma once

#include "collect/analysis.h"
#include "collect/remote/ssh.h"

struct bootstrap {
	struct ssh *ssh;
	int signal_fd;
	const char *tmp_dir; // or NULL
	// What it learns:
	const char *machine; // as `uname -m`
};

// Returns once the agent has said hello.
struct error *bootstrap_run(struct bootstrap *bootstrap, const struct inheritance *inheritance);
// Sends those of the analyses that are on. The agent knows what to do about one that is missing.
void bootstrap_send_libraries(const struct bootstrap *bootstrap,
			      const bool analyses[COLLECTED_ANALYSES]);
