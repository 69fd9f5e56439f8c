#include "collect/remote/remote.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "collect/os/platform.h"
#include "collect/session/descriptors.h"
#include "collect/session/session_commands.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#define PATIENCE_VARIABLE "KELVIN_LINK_TIMEOUT"
#define FETCHING_STEP "Fetching the target's files"
#define LEAST_PATIENCE_SECONDS 2
#define CLEANUP_WAIT_NS (5 * NS_PER_SECOND)
// timeout(1) signals its child and then the whole group, which is one request.
#define SAME_REQUEST_NS (500 * NS_PER_MS)

enum { EXIT_UNKNOWN = 255 }; // as from ssh

#define say(r, ...) tell((r)->plan.listener, __VA_ARGS__)

static const char *host_of(const struct remote *r)
{
	return r->plan.address->destination;
}

static struct error *read_patience(int64_t *patience_ns)
{
	const char *text = getenv(PATIENCE_VARIABLE);
	double seconds = (double)WIRE_DEFAULT_PATIENCE_NS / NS_PER_SECOND;
	if (text && *text &&
	    (!parse_number(text, &seconds) || seconds > 1e9 ||
	     (seconds != 0 && seconds < LEAST_PATIENCE_SECONDS)))
		return error_with_hint(error_usage(PATIENCE_VARIABLE " is '%s'", text),
				       "set it to %d seconds or more, or to 0 to wait for ever",
				       LEAST_PATIENCE_SECONDS);
	*patience_ns = (int64_t)(seconds * NS_PER_SECOND);
	return NULL;
}

static struct error *read_buffer_size(uint16_t *buffer_mb)
{
	const char *text = getenv(WIRE_BUFFER_VARIABLE);
	uint64_t mb = WIRE_DEFAULT_BUFFER_MB;
	if (text && *text && (!parse_unsigned(text, &mb) || !mb || mb > UINT16_MAX))
		return error_with_hint(error_usage(WIRE_BUFFER_VARIABLE " is '%s'", text),
				       "set it to a whole number of MB, from 1 to %d", UINT16_MAX);
	*buffer_mb = (uint16_t)mb;
	return NULL;
}

struct error *remote_connect(struct remote *r, struct remote_plan plan, int folder_fd, int trace_fd)
{
	*r = (struct remote){plan, .ssh = SSH_INIT, .streams = STREAMS_INIT};
	r->ssh.address = plan.address;
	r->ssh.listener = plan.listener;
	r->arrival = (struct arrival){NULL, &r->ssh.wire, host_of(r), {plan.listener}};
	scoped_fd int unused_trace_fd = trace_fd;
	struct session_plan known = {.program = plan.program, .sampling.listener = plan.listener};
	TRY(session_listen(&r->session, known, folder_fd));
	TRY(read_patience(&r->patience_ns));
	TRY(read_buffer_size(&r->buffer_mb));
	TRY(file_cache_init(&r->arrival.fetches.cache));
	// Finalization warns of the folders that cannot be searched.
	r->arrival.fetches.search.offline = true;
	vec_for_each(dir, &plan.search_dirs)
		error_free(search_path_add(&r->arrival.fetches.search, *dir));
	r->bootstrap = (struct bootstrap){&r->ssh, r->session.signal_fd, plan.tmp_dir};
	TRY(bootstrap_run(&r->bootstrap, &r->session.inheritance));
	raise_descriptor_limit();
	return trace_writer_open(take_fd(&unused_trace_fd), &r->arrival.trace);
}

void remote_deinit(struct remote *r)
{
	ssh_deinit(&r->ssh);
	streams_deinit(&r->streams);
	arrival_deinit(&r->arrival);
	session_deinit(&r->session);
	vec_for_each(caller, &r->callers)
		close(caller->fd);
	vec_deinit(&r->callers);
	error_free(r->failure);
}

static void send_frame(struct remote *r, struct wire_frame frame)
{
	wire_send(&r->ssh.wire, frame);
}

static void take_failure(struct remote *r, const struct wire_frame *frame)
{
	struct reader in = reader_of(frame->payload.data, frame->payload.size);
	const char *message = reader_string(&in), *hint = reader_string(&in);
	error_free(r->failure);
	r->failure = error_new("%s: %s", host_of(r), message);
	r->failure->usage = frame->detail;
	bool lacks_file = frame->number == ENOENT && r->session.plan.program;
	if (*hint)
		error_with_hint(r->failure, "on %s: %s%s", host_of(r), hint,
				lacks_file ? "; Kelvin does not copy the program there, and "
					     "relative paths start from the home folder"
					   : "");
}

static void take_answer(struct remote *r, const struct wire_frame *frame)
{
	vec_for_each(caller, &r->callers) {
		if ((uint64_t)caller->fd != frame->number)
			continue;
		// A report that follows the command must see all that came before it.
		trace_writer_sync(r->arrival.trace);
		caller->awaits_files = caller->verb == CONTROL_SNAPSHOT && frame->detail;
		caller->fetched_bytes = r->arrival.fetches.wanted_bytes;
		if (!caller->awaits_files) {
			control_answer(caller->fd, frame->detail, wire_text_of(frame));
			*caller = r->callers.items[--r->callers.count];
		}
		return;
	}
}

static void answer_snapshots(struct remote *r)
{
	const struct fetches *fetches = &r->arrival.fetches;
	for (size_t i = r->callers.count; i--;) {
		struct remote_caller *caller = &r->callers.items[i];
		if (!caller->awaits_files ||
		    (fetches->unfinished && fetches->bytes <= caller->fetched_bytes))
			continue;
		control_answer(caller->fd, true, r->session.plan.analysis);
		*caller = r->callers.items[--r->callers.count];
	}
}

static void take_trace(struct remote *r, struct bytes bytes)
{
	arrival_take(&r->arrival, bytes);
	// The agent keeps the limit, but only this end knows the compressed size.
	if (r->session.plan.data_limit_bytes) {
		trace_writer_sync(r->arrival.trace);
		send_frame(r, (struct wire_frame){WIRE_STORED, .number = trace_writer_stored_bytes(
								       r->arrival.trace)});
	}
	int errnum = trace_writer_failure(r->arrival.trace);
	if (errnum && !r->has_warned_of_disk)
		say(r, MESSAGE_WARNING,
		    "the result ends here, since the trace could not be written: %s; the target "
		    "goes on",
		    strerror(errnum));
	r->has_warned_of_disk |= errnum != 0;
}

static void take_end(struct remote *r, const struct wire_frame *frame)
{
	r->phase = REMOTE_ENDED;
	r->session.launch.status = (int)(frame->number & UINT16_MAX);
	close_fd(&r->streams.each[STDIN_FILENO].fd);
	// Only a command given here may cancel, and so remove the result.
	if (r->session.ending == SESSION_RUNNING)
		r->session.ending = frame->detail == SESSION_TARGET_ENDED ? SESSION_TARGET_ENDED
									  : SESSION_STOPPED;
}

static void take_frame(struct remote *r, const struct wire_frame *frame)
{
	if (streams_take(&r->streams, &r->ssh.wire, frame))
		return;
	switch (frame->type) {
	case WIRE_ALIVE:
		return;
	case WIRE_MESSAGE:
		if (frame->detail >= MESSAGE_WARNING)
			say(r, MESSAGE_WARNING, "%s: %s", host_of(r), wire_text_of(frame));
		else
			say(r, frame->detail, "%s", wire_text_of(frame));
		return;
	case WIRE_FAILURE:
		take_failure(r, frame);
		return;
	case WIRE_STARTED:
		trace_writer_sync(r->arrival.trace);
		r->phase = MAX(r->phase, REMOTE_COLLECTING);
		return;
	case WIRE_TRACE:
		if (frame->detail == WIRE_FOLLOWS_GAP)
			trace_expect_gap(r->arrival.trace);
		take_trace(r, frame->payload);
		return;
	case WIRE_ANSWER:
		take_answer(r, frame);
		return;
	case WIRE_FILE:
	case WIRE_FILE_END:
		fetches_take(&r->arrival.fetches, frame);
		return;
	case WIRE_ENDED:
		take_end(r, frame);
		return;
	default:
		r->ssh.wire.is_garbled = true;
	}
}

static bool takes_commands(const struct remote *r)
{
	return r->phase == REMOTE_COLLECTING && r->session.ending == SESSION_RUNNING;
}

static void pass_on_commands(struct remote *r)
{
	struct control_request request;
	while (takes_commands(r) && control_next(&r->session.control, &request)) {
		send_frame(r, (struct wire_frame){WIRE_COMMAND, request.verb, (uint64_t)request.fd,
						  wire_text(request.label)});
		// One that ends the collection is answered here, once the result is ready. The
		// agent answers the others, by the caller's descriptor.
		if (control_ends_session(request.verb))
			session_obey(&r->session, &request);
		else
			vec_push(&r->callers, (struct remote_caller){request.fd, request.verb});
	}
}

// The first signal stops the collection in order; another gives up waiting for that.
static void pass_on_signals(struct remote *r)
{
	bool from_terminal = false;
	int number = signals_read(r->session.signal_fd, &from_terminal);
	if (!number || (r->signalled_ns && monotonic_ns() - r->signalled_ns < SAME_REQUEST_NS))
		return;
	say(r, MESSAGE_LOG, "stopping on %s", strsignal(number));
	r->signalled_ns = monotonic_ns();
	r->is_abandoned = r->session.ending != SESSION_RUNNING;
	if (r->is_abandoned)
		return;
	r->session.ending = SESSION_STOPPED;
	send_frame(r, from_terminal && number == SIGINT
			      ? (struct wire_frame){WIRE_INTERRUPT}
			      : (struct wire_frame){WIRE_COMMAND, CONTROL_STOP});
}

static void wait_for_work(struct remote *r)
{
	scoped_vec struct poll_set set = {0};
	vec_push(&set, (struct pollfd){r->session.signal_fd, POLLIN});
	control_outlive_folder(&r->session.control);
	ssh_add_fds(&r->ssh, &set);
	streams_add_fds(&r->streams, &set);
	if (takes_commands(r))
		control_add_fds(&r->session.control, &set);
	poll(set.items, set.count, WIRE_HEARTBEAT_NS / NS_PER_MS);
	ssh_work(&r->ssh);
	pass_on_signals(r);
	pass_on_commands(r);
	streams_work(&r->streams, &r->ssh.wire);
}

// Works until `is_done`. If the connection fails first, returns how, to follow "the connection to
// HOST".
static const char *work_until(struct remote *r, bool (*is_done)(const struct remote *))
{
	for (struct wire *wire = &r->ssh.wire;; wait_for_work(r)) {
		for (struct wire_frame frame; !is_done(r) && wire_next(wire, &frame);)
			take_frame(r, &frame);
		answer_snapshots(r);
		if (is_done(r))
			return NULL;
		if (r->is_abandoned)
			return "was given up on a signal";
		if (wire->is_garbled)
			return "carried something that is not from Kelvin";
		if (wire->is_closed)
			return "was lost";
		if (!wire_keep_alive(wire, r->patience_ns))
			return "fell silent";
		const struct fetches *fetches = &r->arrival.fetches;
		if (r->phase == REMOTE_ENDED && fetches->bytes < fetches->wanted_bytes)
			tell_progress(r->plan.listener, FETCHING_STEP, fetches->bytes,
				      fetches->wanted_bytes);
	}
}

static bool has_started_or_failed(const struct remote *r)
{
	return r->phase != REMOTE_STARTING || r->failure;
}

struct error *remote_start(struct remote *r, struct session_plan plan)
{
	r->session.plan = plan;
	r->arrival.fetches.window_ns = (uint64_t)plan.ring_buffer_ns;
	// A flight recorder is left alone for days, and must outlast a stall.
	if (plan.ring_buffer_ns && !*(getenv(PATIENCE_VARIABLE) ?: ""))
		r->patience_ns = 0;
	if (plan.ring_buffer_ns)
		trace_writer_keep_last(r->arrival.trace,
				       (struct trace_ring){plan.ring_buffer_ns,
							   plan.data_limit_bytes,
							   r->session.control.folder_fd});
	if (plan.program)
		bootstrap_send_libraries(&r->bootstrap, plan.analyses);
	scoped(buffer) struct buffer encoded = {0};
	plan_encode(&plan, r->plan.target, &encoded);
	send_frame(r, (struct wire_frame){WIRE_PLAN, r->buffer_mb, (uint64_t)r->patience_ns,
					  .payload = {encoded.data, encoded.size}});
	for (int fd = 0; plan.program && fd < STANDARD_STREAMS; fd++)
		r->streams.each[fd] =
			(struct relayed_stream){fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_STREAMS),
						.is_source = fd == STDIN_FILENO};
	if (plan.program)
		descriptors_leave_streams(plan.keeps_stdout);
	const char *fault = work_until(r, has_started_or_failed);
	if (r->failure)
		ssh_end(&r->ssh, CLEANUP_WAIT_NS);
	if (fault && r->ssh.wire.is_closed)
		return ssh_explain_end(&r->ssh, "the agent ended before it started to collect on");
	return fault ? error_new("the connection to %s %s before the collection started",
				 host_of(r), fault)
		     : take_pointer(&r->failure);
}

static bool has_everything(const struct remote *r)
{
	return r->phase == REMOTE_ENDED &&
	       (!r->arrival.fetches.unfinished || r->session.ending == SESSION_CANCELLED);
}

static void warn_of_loss(struct remote *r, const char *loss)
{
	if (r->phase == REMOTE_ENDED) {
		say(r, MESSAGE_WARNING,
		    "%s before all sampled files were fetched; copy them here, and run 'kelvin "
		    "-finalize -search-dir DIR'",
		    loss);
		return;
	}
	say(r, MESSAGE_WARNING, "%s; the result has what arrived, and the agent %s", loss,
	    r->session.plan.program ? "ends the program and itself" : "ends by itself");
	take_end(r, &(struct wire_frame){WIRE_ENDED, .number = W_EXITCODE(EXIT_UNKNOWN, 0)});
}

void remote_run(struct remote *r)
{
	const char *fault = work_until(r, has_everything);
	uint64_t wanted_bytes = r->arrival.fetches.wanted_bytes;
	if (wanted_bytes)
		tell_progress(r->plan.listener, FETCHING_STEP, wanted_bytes, wanted_bytes);
	ssh_end(&r->ssh, fault ? 0 : CLEANUP_WAIT_NS);
	wire_deinit(&r->ssh.wire);
	scoped_free char *loss =
		xasprintf("the connection to %s %s", host_of(r), fault ? fault : "ended early");
	if (fault)
		warn_of_loss(r, loss);
	scoped_error struct error *err = arrival_close(&r->arrival, loss);
	if (err && !r->has_warned_of_disk)
		say(r, MESSAGE_WARNING, "%s", err->message);
	while (r->callers.count)
		control_answer(r->callers.items[--r->callers.count].fd, false,
			       fault ? loss : "the collection has already ended");
	// The program's last output may still be waiting for its reader.
	while (streams_have_pending(&r->streams) && !r->is_abandoned)
		wait_for_work(r);
	streams_deinit(&r->streams);
	signals_release(r->session.signal_fd);
}
