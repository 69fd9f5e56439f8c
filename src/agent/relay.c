#include "agent/relay.h"

#include "base/cleanup.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/eventfd.h>

// While the collection runs, files go at 4 MB/s, so that sshd takes little from the target.
#define CHUNK_PERIOD_NS (16 * NS_PER_MS)
#define REMINDER_PERIOD_NS (100 * NS_PER_MS)

enum { CHUNK_BYTES = 64 << 10, FULL_OUTBOX_BYTES = 256 << 10 };

static void read_trace(struct relay *relay)
{
	uint8_t chunk[CHUNK_BYTES];
	ssize_t got = -1;
	while (relay->trace_fd >= 0 && (got = read(relay->trace_fd, chunk, sizeof(chunk))) > 0) {
		if (!relay->is_closed)
			backlog_add_trace(&relay->backlog, (struct bytes){chunk, (size_t)got});
	}
	if (!got)
		close_fd(&relay->trace_fd);
}

static bool may_send_file(const struct relay *relay)
{
	return relay->files.count && (relay->is_turn_of_files || !relay->backlog.first) &&
	       byte_queue_front(&relay->wire.outbox).size < FULL_OUTBOX_BYTES;
}

static void send_file_chunk(struct relay *relay)
{
	if (!may_send_file(relay) || monotonic_ns() < relay->next_chunk_ns)
		return;
	struct sent_file *file = relay->files.items;
	uint8_t chunk[CHUNK_BYTES];
	ssize_t got = pread(file->fd, chunk, sizeof(chunk), (off_t)file->offset);
	size_t size = (size_t)MAX(got, 0);
	wire_send(&relay->wire,
		  (struct wire_frame){
			  size ? WIRE_FILE : WIRE_FILE_END, 0, file->module, {chunk, size}});
	file->offset += size;
	relay->is_turn_of_files = false;
	if (size && !relay->has_ended)
		relay->next_chunk_ns = monotonic_ns() + CHUNK_PERIOD_NS;
	if (size)
		return;
	close_fd(&file->fd);
	vec_drop_front(&relay->files, 1);
}

static void take_frames(struct relay *relay)
{
	for (struct wire_frame frame; wire_next(&relay->wire, &frame);) {
		if (frame.type == WIRE_ALIVE || streams_take(&relay->streams, &relay->wire, &frame))
			continue;
		if (frame.type == WIRE_PLAN) {
			relay->patience_ns = (int64_t)frame.number;
			relay->backlog_limit_bytes = (size_t)frame.detail << 20;
		}
		frame.payload.data = xmemdup(frame.payload.data, frame.payload.size);
		vec_push(&relay->requests, frame);
		eventfd_write(relay->requests_fd, 1);
	}
}

static void tell_of_backlog(struct relay *relay)
{
	size_t bytes = relay->backlog.bytes, limit = relay->backlog_limit_bytes;
	int level = (bytes > limit / 2) + (bytes > limit);
	if (level == relay->backlog_level && (!level || monotonic_ns() < relay->next_reminder_ns))
		return;
	relay->backlog_level = level;
	relay->next_reminder_ns = monotonic_ns() + REMINDER_PERIOD_NS;
	eventfd_write(relay->requests_fd, 1);
}

// Returns how long the next round can wait.
static int64_t prepare_wait(const struct relay *relay, struct poll_set *set)
{
	set->count = 0;
	vec_push(set, (struct pollfd){relay->wake_fd, POLLIN});
	vec_push(set, (struct pollfd){relay->trace_fd, POLLIN});
	wire_add_fds(&relay->wire, set);
	if (!relay->has_ended)
		streams_add_fds(&relay->streams, set);
	int64_t until_chunk_ns = relay->next_chunk_ns - monotonic_ns();
	return may_send_file(relay) ? MAX(until_chunk_ns, 0) : WIRE_HEARTBEAT_NS;
}

// One round, under the lock. A wire that has closed, or fallen silent, ends the collection.
static void work(struct relay *relay)
{
	struct wire *wire = &relay->wire;
	read_trace(relay);
	if (!relay->has_ended)
		streams_work(&relay->streams, wire);
	if (relay->is_closed) {
		// Output goes nowhere now, but must not hold up a program that is ending.
		for (size_t i = 0; i < STANDARD_STREAMS; i++)
			relay->streams.each[i].untaken_bytes = 0;
		return;
	}
	wire_transfer(wire);
	send_file_chunk(relay);
	size_t waiting_bytes = relay->backlog.bytes;
	backlog_send(&relay->backlog, wire, FULL_OUTBOX_BYTES);
	relay->is_turn_of_files |= relay->backlog.bytes < waiting_bytes;
	tell_of_backlog(relay);
	take_frames(relay);
	if (wire_keep_alive(wire, relay->patience_ns) && !wire->is_closed && !wire->is_garbled)
		return;
	wire_deinit(wire);
	backlog_deinit(&relay->backlog);
	vec_for_each(file, &relay->files)
		close_fd(&file->fd);
	relay->files.count = 0;
	relay->is_closed = true;
	eventfd_write(relay->requests_fd, 1);
}

static void *run(void *argument)
{
	struct relay *relay = argument;
	scoped_vec struct poll_set set = {0};
	pthread_mutex_lock(&relay->lock);
	while (!relay->is_closed || !relay->has_ended) {
		struct timespec timeout = timespec_of(prepare_wait(relay, &set));
		pthread_mutex_unlock(&relay->lock);
		ppoll(set.items, set.count, &timeout, NULL);
		eventfd_read(relay->wake_fd, &(eventfd_t){0});
		pthread_mutex_lock(&relay->lock);
		work(relay);
	}
	pthread_mutex_unlock(&relay->lock);
	return NULL;
}

// The program inherits these pipes as its standard streams; the relay keeps their other ends.
static bool replace_streams(struct relay *relay)
{
	for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
		int ends[2];
		bool is_output = fd != STDIN_FILENO;
		if (pipe2(ends, O_CLOEXEC))
			return false;
		relay->streams.each[fd] = (struct relayed_stream){ends[!is_output], is_output};
		dup2(ends[is_output], fd);
		close(ends[is_output]);
	}
	return true;
}

struct error *relay_start(struct relay *relay, int *trace_fd)
{
	*relay = (struct relay){
		.requests_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.own_stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.streams = STREAMS_INIT,
		.trace_fd = -1,
		.backlog_limit_bytes = WIRE_DEFAULT_BUFFER_MB << 20,
		.patience_ns = WIRE_DEFAULT_PATIENCE_NS,
	};
	wire_open(&relay->wire, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
		  fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
	wire_send(&relay->wire, (struct wire_frame){WIRE_HELLO, 0, 0, wire_text(KELVIN_VERSION)});
	int ends[2], errnum = 0;
	if (pipe2(ends, O_CLOEXEC) || !replace_streams(relay)) {
		errnum = errno;
	} else {
		relay->trace_fd = ends[0];
		*trace_fd = ends[1];
		fcntl(relay->trace_fd, F_SETFL, O_NONBLOCK);
		// Every signal is the session's to read.
		sigset_t all, before;
		sigfillset(&all);
		pthread_sigmask(SIG_BLOCK, &all, &before);
		errnum = pthread_create(&relay->thread, NULL, run, relay);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	if (errnum)
		relay_leave_streams(relay);
	return errnum ? error_from_errno(errnum, "cannot start the agent's relay") : NULL;
}

void relay_leave_streams(struct relay *relay)
{
	scoped_fd int nothing = open("/", O_PATH | O_CLOEXEC);
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	dup2(relay->own_stderr_fd, STDERR_FILENO);
}

void relay_join(struct relay *relay)
{
	pthread_join(relay->thread, NULL);
}

void relay_deinit(struct relay *relay)
{
	close_fd(&relay->requests_fd);
	close_fd(&relay->wake_fd);
	close_fd(&relay->own_stderr_fd);
	close_fd(&relay->trace_fd);
	wire_deinit(&relay->wire);
	backlog_deinit(&relay->backlog);
	streams_deinit(&relay->streams);
	vec_for_each(request, &relay->requests)
		request_deinit(request);
	vec_deinit(&relay->requests);
	vec_deinit(&relay->files);
}

void relay_send(struct relay *relay, struct wire_frame frame)
{
	pthread_mutex_lock(&relay->lock);
	read_trace(relay);
	if (frame.type == WIRE_ENDED || frame.type == WIRE_FAILURE) {
		streams_send_rest(&relay->streams, &relay->wire);
		relay->has_ended = true;
	}
	if (!relay->is_closed)
		backlog_add(&relay->backlog, frame);
	pthread_mutex_unlock(&relay->lock);
	eventfd_write(relay->wake_fd, 1);
}

void relay_send_file(struct relay *relay, uint64_t module, int fd)
{
	pthread_mutex_lock(&relay->lock);
	if (relay->is_closed)
		close_fd(&fd);
	else
		vec_push(&relay->files, (struct sent_file){module, 0, fd});
	pthread_mutex_unlock(&relay->lock);
	eventfd_write(relay->wake_fd, 1);
}

void relay_keep_last(struct relay *relay, int64_t window_ns)
{
	pthread_mutex_lock(&relay->lock);
	relay->backlog.window_ns = (uint64_t)window_ns;
	pthread_mutex_unlock(&relay->lock);
}

size_t relay_backlog(struct relay *relay, size_t *limit_bytes)
{
	pthread_mutex_lock(&relay->lock);
	size_t bytes = relay->backlog.bytes;
	*limit_bytes = relay->backlog_limit_bytes;
	pthread_mutex_unlock(&relay->lock);
	return bytes;
}

bool relay_next(struct relay *relay, struct wire_frame *request, bool *is_closed)
{
	pthread_mutex_lock(&relay->lock);
	bool has_one = relay->requests.count;
	if (has_one) {
		*request = relay->requests.items[0];
		vec_drop_front(&relay->requests, 1);
	} else if (!relay->is_closed) {
		eventfd_read(relay->requests_fd, &(eventfd_t){0});
	}
	*is_closed = relay->is_closed;
	pthread_mutex_unlock(&relay->lock);
	return has_one;
}

void request_deinit(struct wire_frame *request)
{
	free((void *)take_pointer(&request->payload.data));
}
