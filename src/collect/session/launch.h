// Starts the program, and follows it and its descendants to their end.
#pragma once

#include "base/error.h"
#include "collect/os/procfs.h"
#include "collect/os/signals.h"

struct launch {
	pid_t pid;
	int gate_fd; // the child waits on it, and answers on it if it cannot run the program
	char *const *program;
	const char *working_dir;
	struct pids strangers; // children that Kelvin's process already had, from a shell
	int64_t children_cpu_before_ns;
	bool has_exited;
	int status; // as from wait
};

// The real path of the file that a launch would most likely run, or NULL. The caller frees it.
char *launch_find_program(const char *name);
// Forks a child that waits for launch_release, and ends if that never comes. `variables`, up to a
// NULL, are NAME=VALUE settings for its environment.
struct error *launch_prepare(struct launch *launch, char *const *program, const char *working_dir,
			     char *const *variables, const struct inheritance *inheritance);
// Returns once the program is running.
struct error *launch_release(struct launch *launch);
// Leaves whatever still runs running.
void launch_deinit(struct launch *launch);

// Whether a child has ended and waits to be reaped.
bool launch_has_news(void);
void launch_reap(struct launch *launch);
// Waits for a child of Kelvin's own, whose time is not the program's.
void launch_reap_stranger(struct launch *launch, pid_t pid);
// The program, if it has not exited, and the living processes that came of it.
void launch_survivors(const struct launch *launch, struct pids *pids);
// Ends them all: SIGTERM once `grace_ns` have passed, and SIGKILL 5 s later. Says if it took that.
bool launch_terminate(struct launch *launch, int64_t grace_ns);
// The CPU time of those that have been reaped.
int64_t launch_cpu_ns(const struct launch *launch);
