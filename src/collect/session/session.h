// One run of the collector: a target, its collection, and the commands and signals that steer it.
#pragma once

#include "collect/control/control.h"
#include "collect/session/collection.h"
#include "collect/session/launch.h"
#include "collect/session/suspension.h"

#include <sys/resource.h>

struct session;

// Steers a session from its own thread, as the agent does for the Kelvin at the other end.
struct overseer {
	int fd; // `attend` is called when it is readable, and once more at the end
	void (*attend)(void *context, struct session *session);
	void *context;
	uint64_t stored_bytes; // of the trace where it is kept, for the data limit
};

struct session_plan {
	const char *analysis;		   // the type of collection, as the user names it
	bool analyses[COLLECTED_ANALYSES]; // those that are on
	char *const *program;		   // NULL to attach, or for the whole machine alone
	const char *working_dir;
	bool keeps_stdout; // Kelvin writes there too, after the program
	struct sampling_plan sampling;
	struct link_plan links;
	enum sampler_preference sampler;
	// Each is 0 for none.
	int64_t resume_after_ns, duration_ns, ring_buffer_ns;
	uint64_t data_limit_bytes;
	double slow_fps, fast_fps;
	struct event_request events;
	struct overseer *overseer; // or NULL
};

enum session_ending {
	SESSION_RUNNING,
	SESSION_TARGET_ENDED,
	SESSION_STOPPED, // by a command, a signal or the duration
	SESSION_DETACHED,
	SESSION_CANCELLED,
};

struct session {
	struct session_plan plan;
	struct inheritance inheritance;
	int signal_fd;
	struct control_server control;
	struct launch launch;
	struct suspension suspension;
	struct strings variables;	// for the program
	struct rlimit descriptor_limit; // likewise
	struct collection collection;

	enum session_ending ending;
	int ending_caller_fd; // of the command that ended it, or -1
	bool was_signalled, target_was_interrupted, target_was_ended;
	unsigned marks;
	bool shares_output;	// Kelvin's standard error is a pipe that was the program's output
	int64_t output_seen_ns; // when the program last had that open, or was running
	int64_t next_chores_ns;
	// After the program's exit, its children are followed while they are worth waiting for.
	int64_t linger_check_ns, booked_at_linger_check_ns, clocks_at_linger_check_ns;
	bool announced_linger;
};

// The first step of session_start: it takes commands and signals, and needs deinit from then on.
struct error *session_listen(struct session *session, struct session_plan plan, int folder_fd);
// Returns once sampling is live. It takes over trace_fd and the plan's lists; the session
// must not move, and needs deinit even after an error.
struct error *session_start(struct session *session, struct session_plan plan, int folder_fd,
			    int trace_fd);
// Names the processes that it attached to, if any.
void session_announce_attached(const struct session *session);
// Collects until the session ends, and closes the trace.
void session_run(struct session *session);
// Ends the collection as a partial one, with a warning, and leaves the target running.
void session_end_early(struct session *session, const char *why);
// Answers the commands that waited for the result: call it once that is ready, or has failed.
void session_conclude(struct session *session, const struct error *failure);
void session_deinit(struct session *session);

// What the command that brought about this ending is told.
const char *session_ending_text(enum session_ending ending);
