#include "agent/serve.h"

#include "agent/congestion.h"
#include "agent/leftovers.h"
#include "agent/relay.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "collect/os/targets.h"
#include "collect/remote/plan_codec.h"
#include "collect/session/session_commands.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

struct server {
	const char *folder;
	struct relay relay;
	struct listener listener;
	struct overseer overseer;
	struct congestion congestion;
	struct wire_frame plan_request; // the decoded plan points into it
	struct decoded_plan decoded;
};

static void send_message(void *context, enum message_level level, const char *text)
{
	struct server *server = context;
	relay_send(&server->relay, (struct wire_frame){WIRE_MESSAGE, level, 0, wire_text(text)});
}

static void send_failure(struct server *server, const struct error *err)
{
	scoped(buffer) struct buffer texts = {0};
	buffer_append(&texts, err->message, strlen(err->message) + 1);
	if (err->hint)
		buffer_append(&texts, err->hint, strlen(err->hint) + 1);
	relay_send(&server->relay,
		   (struct wire_frame){WIRE_FAILURE, err->usage, (uint64_t)err->errnum,
				       .payload = {texts.data, texts.size}});
}

static char *library_path(const struct server *server, const struct target_library *library)
{
	return xasprintf("%s/%s", server->folder, library->name);
}

static struct error *store_library(struct server *server, const struct wire_frame *frame)
{
	const struct target_library *library = library_of(frame->detail % COLLECTED_ANALYSES);
	if (!library)
		return error_new("a library arrived that the agent has no use for");
	scoped_free char *path = library_path(server, library);
	scoped_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
	int errnum = fd < 0 ? errno : write_all(fd, frame->payload.data, frame->payload.size);
	if (errnum)
		return error_with_hint(error_from_errno(errnum, "cannot write %s", path),
				       "give -target-tmp-dir a folder that has 2 MB free");
	return NULL;
}

static bool wait_for_request(struct server *server, struct wire_frame *request)
{
	for (bool is_closed; !relay_next(&server->relay, request, &is_closed);) {
		if (is_closed)
			return false;
		poll(&(struct pollfd){server->relay.requests_fd, POLLIN}, 1, -1);
	}
	return true;
}

static struct error *receive_plan(struct server *server)
{
	struct wire_frame *request = &server->plan_request;
	for (; wait_for_request(server, request); request_deinit(request)) {
		if (request->type == WIRE_PLAN)
			return plan_decode(request->payload, &server->decoded);
		if (request->type == WIRE_LIBRARY)
			TRY(store_library(server, request));
	}
	return error_new("the connection ended before the plan came");
}

static struct error *complete_plan(struct server *server, struct session_plan *plan)
{
	*plan = server->decoded.plan;
	plan->sampling.listener = &server->listener;
	plan->overseer = &server->overseer;
	for_each_analysis(analysis) {
		const struct target_library *library = library_of(analysis);
		if (!plan->program || !plan->analyses[analysis] || !library ||
		    !library->if_missing || !is_preloaded(library))
			continue;
		scoped_free char *path = library_path(server, library);
		plan->links.withholds[analysis] = access(path, R_OK);
		if (plan->links.withholds[analysis])
			tell(&server->listener, MESSAGE_WARNING,
			     "%s; install Kelvin whole, with its agents", library->if_missing);
	}
	const struct remote_target *target = &server->decoded.target;
	if (target->pid)
		return targets_by_pid(target->pid, &plan->sampling.roots);
	return target->process_name ? targets_by_name(target->process_name, &plan->sampling.roots)
				    : NULL;
}

// Kelvin itself answers a command that ends the session.
static void obey(struct server *server, struct session *session, const struct wire_frame *frame)
{
	if (session->ending != SESSION_RUNNING || !control_is_verb(frame->detail))
		return;
	struct control_request request = {-1, frame->detail};
	snprintf(request.label, sizeof(request.label), "%s", wire_text_of(frame));
	if (control_ends_session(request.verb)) {
		session_obey(session, &request);
		return;
	}
	if (request.verb == CONTROL_PAUSE)
		congestion_disown_pause(&server->congestion, session);
	scoped_free char *answer = NULL;
	bool is_done = session_carry_out(session, &request, &answer);
	relay_send(&server->relay,
		   (struct wire_frame){WIRE_ANSWER, is_done, frame->number, wire_text(answer)});
}

// As a terminal would, to the program and those of its descendants that stayed in its group.
static void interrupt(struct session *session)
{
	if (session->ending != SESSION_RUNNING)
		return;
	scoped_vec struct pids survivors = {0};
	if (session->plan.program)
		launch_survivors(&session->launch, &survivors);
	vec_for_each(pid, &survivors) {
		if (getpgid(*pid) == getpgrp())
			kill(*pid, SIGINT);
	}
	session->target_was_interrupted = true;
	session->ending = SESSION_STOPPED;
}

static void take_request(struct server *server, struct session *session, struct wire_frame *request)
{
	const struct modules *modules = &session->collection.recorder.modules;
	if (request->type == WIRE_COMMAND)
		obey(server, session, request);
	else if (request->type == WIRE_INTERRUPT)
		interrupt(session);
	else if (request->type == WIRE_STORED)
		server->overseer.stored_bytes = request->number;
	else if (request->type == WIRE_FETCH)
		relay_send_file(&server->relay, request->number,
				modules_open_file_of(modules, request->number));
	request_deinit(request);
}

static void attend(void *context, struct session *session)
{
	struct server *server = context;
	bool is_closed;
	for (struct wire_frame request; relay_next(&server->relay, &request, &is_closed);)
		take_request(server, session, &request);
	if (is_closed && session->ending == SESSION_RUNNING)
		session->ending = SESSION_STOPPED;
	size_t limit_bytes, backlog_bytes = relay_backlog(&server->relay, &limit_bytes);
	congestion_follow(&server->congestion, session, backlog_bytes, limit_bytes);
}

static struct error *collect(struct server *server, int trace_fd)
{
	scoped_fd int unused_trace_fd = trace_fd;
	scoped_fd int folder_fd = open(server->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct session_plan plan;
	TRY(receive_plan(server));
	TRY(complete_plan(server, &plan));
	relay_keep_last(&server->relay, plan.ring_buffer_ns);
	scoped(session) struct session session;
	TRY(session_start(&session, plan, folder_fd, take_fd(&unused_trace_fd)));
	if (session.plan.sampling.runs <= 1)
		relay_leave_streams(&server->relay);
	session_announce_attached(&session);
	relay_send(&server->relay, (struct wire_frame){WIRE_STARTED});
	session_run(&session);
	session_conclude(&session, NULL);
	relay_send(&server->relay, (struct wire_frame){WIRE_ENDED, session.ending,
						       (uint64_t)session.launch.status});
	// Kelvin asks for the last files, and then hangs up.
	for (struct wire_frame request; wait_for_request(server, &request);)
		take_request(server, &session, &request);
	return NULL;
}

struct error *serve(const char *folder, int *exit_code)
{
	struct server server = {folder, .listener = {send_message, .context = &server}};
	int trace_fd = -1;
	TRY(relay_start(&server.relay, &trace_fd));
	server.overseer = (struct overseer){server.relay.requests_fd, attend, &server};
	scoped_error struct error *err = collect(&server, trace_fd);
	relay_leave_streams(&server.relay);
	if (err)
		send_failure(&server, err);
	relay_join(&server.relay);
	if (leftovers_hand_over(&server.relay.streams, folder))
		*exit_code = AGENT_KEEPS_FOLDER;
	relay_deinit(&server.relay);
	request_deinit(&server.plan_request);
	decoded_plan_deinit(&server.decoded);
	return NULL;
}
