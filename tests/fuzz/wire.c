// The input is a script of what reaches Kelvin from its agent:
//   frame TYPE DETAIL NUMBER PAYLOAD, record KIND FIELD..., bytes BYTES;
// and of single messages: plan BYTES for the agent, command BYTES and answer BYTES for control.
#include "base/cleanup.h"
#include "collect/control/loan.h"
#include "collect/remote/remote.h"
#include "scratch.h"
#include "script.h"
#include "targets.h"

#include <fcntl.h>
#include <sys/socket.h>

// The end of a private pair of sockets at which the message waits.
static int deliver(struct bytes message)
{
	int ends[2];
	REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends));
	send(ends[0], message.data, message.size, 0);
	close(ends[0]);
	return ends[1];
}

static void hear_command(struct bytes message)
{
	scoped(control_server) struct control_server server = {.fd = -1};
	vec_push(&server.callers, deliver(message));
	struct control_request request;
	if (control_next(&server, &request)) {
		REQUIRE(strlen(request.label) <= CONTROL_MOST_TEXT_BYTES);
		control_answer(request.fd, true, request.label);
	}
}

static void hear_answer(struct bytes message)
{
	scoped_free char *answer = NULL;
	scoped(loan) struct loan loan = {0};
	int fd = deliver(message);
	loan_receive(fd, &loan);
	error_free(control_await("result", fd, &answer));
}

static void hear_plan(struct bytes message)
{
	scoped(decoded_plan) struct decoded_plan decoded = {0};
	scoped(buffer) struct buffer again = {0};
	if (fuzz_accepts(plan_decode(message, &decoded)))
		plan_encode(&decoded.plan, decoded.target, &again);
}

static void act(struct wire *agent, const struct script *script)
{
	scoped(buffer) struct buffer buffer = {0};
	if (script_says(script, "record"))
		script_trace_block(script, 1, &buffer);
	else
		word_encode(script->words[script->count - 1], AS_64_BITS, &buffer);
	struct bytes bytes = {buffer.data, buffer.size};
	if (script_says(script, "frame"))
		wire_send(agent, (struct wire_frame){(uint16_t)word_number(script->words[1]),
						     (uint16_t)word_number(script->words[2]),
						     word_number(script->words[3]), bytes});
	else if (script_says(script, "record"))
		wire_send(agent, (struct wire_frame){WIRE_TRACE, .payload = bytes});
	else if (script_says(script, "bytes"))
		buffer_append(byte_queue_back(&agent->outbox), bytes.data, bytes.size);
	else if (script_says(script, "plan"))
		hear_plan(bytes);
	else if (script_says(script, "command"))
		hear_command(bytes);
	else if (script_says(script, "answer"))
		hear_answer(bytes);
}

static int open_nowhere(void)
{
	return open("/dev/null", O_WRONLY | O_CLOEXEC);
}

// A file stands in for ssh.
static void receive(struct bytes sent)
{
	struct remote_address address = {"target"};
	scoped(remote) struct remote remote = {
		{&address},
		{.signal_fd = -1, .control.fd = -1, .launch.gate_fd = -1, .ending_caller_fd = -1},
		SSH_INIT,
		.streams = STREAMS_INIT,
		.arrival = {.wire = &remote.ssh.wire, .host = address.destination},
	};
	remote.ssh.address = &address;
	REQUIRE(!file_cache_init(&remote.arrival.fetches.cache));
	remote.streams.each[STDOUT_FILENO].fd = open_nowhere();
	vec_push(&remote.callers, (struct remote_caller){deliver((struct bytes){0})});
	wire_open(&remote.ssh.wire, memory_file(sent), open_nowhere());
	REQUIRE(!trace_writer_open(memory_file((struct bytes){0}), &remote.arrival.trace));
	remote_run(&remote);
	REQUIRE(!fuzz_expects_success || remote.arrival.has_ended);
}

void fuzz_wire(struct bytes input)
{
	scoped(wire) struct wire agent = {-1, open_nowhere()};
	scoped(script) struct script script = script_of(input);
	while (script_next_line(&script))
		act(&agent, &script);
	receive(byte_queue_front(&agent.outbox));
	scratch_remove(".cache");
}
