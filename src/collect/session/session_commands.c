#include "collect/session/session_commands.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/control/loan.h"

#include <inttypes.h>

#define TOO_LATE "the collection has already ended; read it with 'kelvin -report summary'"

enum { MOST_LISTED_TARGETS = 20 };

void session_set_paused(struct session *s, bool paused)
{
	s->plan.resume_after_ns = 0;
	collection_set_paused(&s->collection, paused);
}

const char *session_ending_text(enum session_ending ending)
{
	if (ending == SESSION_CANCELLED)
		return "Collection has been cancelled.";
	return ending == SESSION_DETACHED ? "Collection has detached." : "Collection has stopped.";
}

void session_announce_attached(const struct session *s)
{
	const struct tasks *tasks = &s->collection.recorder.tasks;
	if (s->plan.sampling.is_launch || s->plan.sampling.whole_system)
		return;
	scoped(buffer) struct buffer list = {0};
	for (size_t i = 0; i < MIN(tasks->processes.count, (size_t)MOST_LISTED_TARGETS); i++) {
		const struct live_process *process = tasks->processes.items[i];
		buffer_printf(&list, "%s%s (PID %d)", i ? ", " : "", process->name,
			      process->account.pid);
	}
	if (tasks->processes.count > MOST_LISTED_TARGETS)
		buffer_printf(&list, " and %zu more", tasks->processes.count - MOST_LISTED_TARGETS);
	announce(s, MESSAGE_INFO, "Attached to %s.", buffer_text(&list));
}

static char *describe_status(struct session *s)
{
	const struct recorder *recorder = &s->collection.recorder;
	if (session_is_collecting(s))
		collection_store(&s->collection, NULL);
	bool is_paused = session_is_collecting(s) && collection_is_paused(&s->collection);
	const char *state = is_paused ? CONTROL_STATE_PAUSED : "is running";
	const char *scope = s->collection.pauses.were_sampled ? " (with pauses)" : "";
	scoped_free char *ring = xasprintf("\nRing Buffer: the last %g s of the above",
					   (double)s->plan.ring_buffer_ns / NS_PER_SECOND);
	return xasprintf(
		"Collection %s.\nElapsed Time: %.3f s\nCPU Time: %.3f s%s\n"
		"Sample Count: %" PRIu64 "%s\nProcesses: %zu\nThreads: %zu\nCollector PID: %d%s",
		session_is_collecting(s) ? state
					 : "has stopped early; the program is still running",
		(double)(monotonic_ns() - s->collection.started_ns) / NS_PER_SECOND,
		(double)recorder->ledger.booked_ns / NS_PER_SECOND, scope,
		recorder->queue.written_samples, scope, recorder->tasks.processes.count,
		recorder->tasks.threads.count, getpid(), s->plan.ring_buffer_ns ? ring : "");
}

static char *start_mark(struct session *s, const char *label)
{
	scoped_free char *numbered = xasprintf("mark %u", ++s->marks);
	label = *label ? label : numbered;
	collection_mark(&s->collection, label);
	return xasprintf("Mark '%s' has started%s.", label,
			 collection_is_paused(&s->collection)
				 ? "; it has no samples until -command resume"
				 : "");
}

static enum session_ending ending_of(enum control_verb verb)
{
	static const enum session_ending endings[] = {[CONTROL_STOP] = SESSION_STOPPED,
						      [CONTROL_DETACH] = SESSION_DETACHED,
						      [CONTROL_CANCEL] = SESSION_CANCELLED};
	return verb < COUNT_OF(endings) ? endings[verb] : SESSION_RUNNING;
}

bool session_carry_out(struct session *s, const struct control_request *request, char **answer)
{
	if (request->verb == CONTROL_STATUS) {
		*answer = describe_status(s);
		return true;
	}
	if (!session_is_collecting(s)) {
		*answer = xstrdup(TOO_LATE);
		return false;
	}
	if (request->verb == CONTROL_SNAPSHOT) {
		collection_store(&s->collection, request->label);
		announce(s, MESSAGE_LOG, "a snapshot is being taken");
		if (request->fd >= 0)
			loan_send(request->fd, s->control.folder_fd,
				  &s->collection.recorder.modules);
		*answer = xstrdup(s->plan.analysis);
		return true;
	}
	if (request->verb == CONTROL_MARK) {
		*answer = start_mark(s, request->label);
	} else {
		session_set_paused(s, request->verb == CONTROL_PAUSE);
		*answer = xasprintf("Collection has %s.",
				    request->verb == CONTROL_PAUSE ? "paused" : "resumed");
	}
	announce(s, MESSAGE_LOG, "%s", *answer);
	return true;
}

void session_obey(struct session *s, const struct control_request *request)
{
	if (ending_of(request->verb) != SESSION_RUNNING) {
		s->ending = ending_of(request->verb);
		s->ending_caller_fd = request->fd;
		return;
	}
	scoped_free char *answer = NULL;
	bool is_done = session_carry_out(s, request, &answer);
	control_answer(request->fd, is_done, answer);
}

void session_conclude(struct session *s, const struct error *failure)
{
	if (s->ending_caller_fd >= 0)
		control_answer(take_fd(&s->ending_caller_fd), !failure,
			       failure ? failure->message : session_ending_text(s->ending));
	for (struct control_request request; control_next(&s->control, &request);) {
		if (!failure && (request.verb == CONTROL_STOP || request.verb == CONTROL_DETACH))
			control_answer(request.fd, true,
				       session_ending_text(ending_of(request.verb)));
		else
			control_answer(request.fd, false, TOO_LATE);
	}
	control_server_deinit(&s->control);
}
