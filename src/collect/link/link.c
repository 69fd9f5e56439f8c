#include "collect/link/link.h"

#include "base/cleanup.h"
#include "collect/link/pool_reader.h"
#include "collect/link/shared_file.h"
#include "collect/link/thread_ids.h"
#include "collect/record/newcomers.h"

#include <assert.h>
#include <errno.h>

// From one pool in one drain: a flood of records must not make the sampler's rings overflow.
enum { ROUTINE_BYTES = 512 << 10 };

// One library in one process, with the pool that it writes its records to.
struct peer {
	struct link_peer shown; // to its service
	struct pool_reader pool;
	uint64_t counted_drops;
};

struct linked_process {
	size_t index;
	struct thread_ids threads;
	struct peer *peers[COLLECTED_ANALYSES];
};

// Calls a service's hook, if it is open and has that one.
#define CALL(links, service, hook, ...)                                                            \
	do {                                                                                       \
		if ((links)->services[service].state && library_of(service)->service->hook)        \
			library_of(service)->service->hook((links)->services[service].state,       \
							   ##__VA_ARGS__);                         \
	} while (0)

static struct error *open_channel(struct links *links)
{
	scoped_fd int fd = shared_file_create("kelvin-board", BOARD_BYTES);
	struct board *board = fd < 0 ? NULL : shared_file_map(fd, BOARD_BYTES);
	if (!board)
		return error_from_errno(errno, "cannot share memory with the program");
	links->board_fd = take_fd(&fd);
	links->context.board = board;
	links->context.origin_ns = board->origin_ns = monotonic_ns();
	return channel_server_open(&links->server);
}

void links_init(struct links *links, const struct link_plan *plan,
		const bool analyses[COLLECTED_ANALYSES], bool samples_by_signal)
{
	links->context.plan = *plan;
	for_each_analysis(service) {
		const struct target_library *library = library_of(service);
		links->context.offers[service] = analyses[service] && library &&
						 !plan->withholds[service] &&
						 (samples_by_signal || !library->brings_samples);
	}
}

struct error *links_offer(struct links *links, const char *program, const struct listener *listener,
			  struct strings *environment)
{
	links->program = program ? xstrdup(program) : NULL;
	scoped_error struct error *err = open_channel(links);
	if (err) {
		tell(listener, MESSAGE_WARNING,
		     "%s, so nothing is collected from inside it; check 'ulimit -f' and 'ulimit "
		     "-n'",
		     err->message);
		memset(links->context.offers, 0, sizeof(links->context.offers));
		return NULL;
	}
	vec_push(environment, xasprintf(CHANNEL_VARIABLE "=%s", links->server.name));
	return libraries_offer(&links->context, !program || !is_foreign_program(program), listener,
			       environment);
}

// The way from a pool to its service.
struct delivery {
	const struct link_service *service;
	void *state;
	struct thread_ids *threads;
	struct link_peer *peer;
	struct link_record record;
};

static bool deliver_thread(void *context, int32_t tid)
{
	struct delivery *delivery = context;
	delivery->record.tid = tid;
	delivery->record.thread = thread_ids_find(delivery->threads, &delivery->record.tid);
	return delivery->record.thread;
}

static bool deliver_record(void *context, uint16_t type, struct bytes payload)
{
	struct delivery *delivery = context;
	delivery->record.type = type;
	delivery->record.payload = payload;
	return delivery->service->record(delivery->state, delivery->peer, &delivery->record);
}

static void read_pool(struct links *links, struct linked_process *linked, size_t service,
		      size_t most_bytes)
{
	struct peer *peer = linked->peers[service];
	if (!peer)
		return;
	struct delivery delivery = {library_of(service)->service, links->services[service].state,
				    &linked->threads, &peer->shown};
	struct pool_visitor visitor = {deliver_thread, deliver_record, &delivery, &links->scratch};
	links->is_behind |= pool_reader_read(&peer->pool, &visitor, most_bytes);
	if (peer->pool.is_damaged)
		obstacles_note_damage(&links->obstacles, peer->shown.process->name);
	if (peer->pool.dropped == peer->counted_drops)
		return;
	links->services[service].dropped += peer->pool.dropped - peer->counted_drops;
	peer->counted_drops = peer->pool.dropped;
	CALL(links, service, dropped, links->services[service].dropped);
}

static void read_pools(struct links *links, size_t most_bytes)
{
	links->is_behind = false;
	vec_for_each(linked, &links->processes) {
		for_each_analysis(service)
			read_pool(links, *linked, service, most_bytes);
	}
}

// Reads all that it has left. A library that runs on then sees that nobody reads any more.
static void dismiss_peer(struct links *links, struct linked_process *linked, size_t service)
{
	struct peer *peer = linked->peers[service];
	if (!peer)
		return;
	pool_reader_look(&peer->pool);
	read_pool(links, linked, service, SIZE_MAX);
	CALL(links, service, leave, &peer->shown);
	pool_reader_deinit(&peer->pool);
	free(take_pointer(&linked->peers[service]));
	links->services[service].peers--;
}

static void end_process(void *context, struct live_process *process)
{
	struct links *links = context;
	struct linked_process *linked = take_pointer(&process->linked);
	if (linked) {
		for_each_analysis(service)
			dismiss_peer(links, linked, service);
		links->processes.items[linked->index] = vec_last(&links->processes);
		links->processes.items[linked->index]->index = linked->index;
		links->processes.count--;
		thread_ids_deinit(&linked->threads);
		free(linked);
	}
	for_each_analysis(service) {
		if (links->services[service].state && library_of(service)->service->process_ending)
			newcomer_introduce_process(process);
		CALL(links, service, process_ending, process);
	}
}

static void end_thread(void *context, struct live_thread *thread, int64_t time_ns)
{
	(void)time_ns;
	struct linked_process *linked = thread->process->linked;
	if (!linked)
		return;
	// Its last samples must come before its account is closed.
	for_each_analysis(service) {
		if (!linked->peers[service] || !library_of(service)->brings_samples)
			continue;
		pool_reader_look(&linked->peers[service]->pool);
		read_pool(context, linked, service, SIZE_MAX);
	}
	thread_ids_note_end(&linked->threads, thread);
}

// Orphans come to the collector, so this holds for all that the program started.
static bool descends_from_collector(pid_t pid)
{
	struct task_status status;
	for (int i = 0; i < DEEPEST_ANCESTRY && procfs_status(pid, pid, &status); i++) {
		if (status.parent == getpid())
			return true;
		pid = status.parent;
	}
	return false;
}

static void check_mapping(void *context, struct live_process *process,
			  const struct code_module *module, bool is_program)
{
	struct links *links = context;
	const struct sampling_plan *plan = links->context.sampler->plan;
	if (!plan->is_launch || plan->whole_system || module->type != TRACE_MODULE_FILE)
		return;
	if (is_program) {
		scoped_fd int fd = module_open_file(module);
		obstacles_check_program(&links->obstacles, module->path, fd);
		return;
	}
	for_each_analysis(service)
		CALL(links, service, mapped, process, module->path);
	obstacles_check_library(&links->obstacles, process, module->path);
}

static void keep(void *context, const struct sweep *sweep)
{
	struct links *links = context;
	vec_for_each(linked, &links->processes)
		thread_ids_forget(&(*linked)->threads);
	for_each_analysis(service)
		CALL(links, service, keep, sweep);
}

void links_begin(struct links *links, struct sampler *sampler,
		 void *const states[COLLECTED_ANALYSES])
{
	links->context.sampler = sampler;
	links->context.obstacles = &links->obstacles;
	links->context.sampling = sampler->plan;
	links->context.recorder = sampler->recorder;
	static const struct observer observer = {end_process, end_thread, check_mapping,
						 .keep = keep};
	vec_push(&sampler->recorder->tasks.observations, (struct observation){&observer, links});
	obstacles_init(&links->obstacles, &links->context, links->program);
	for_each_analysis(service) {
		if (links->context.offers[service] && links->server.name)
			links->services[service].state = library_of(service)->service->open(
				&links->context, states[service],
				&links->services[service].options);
	}
}

// NULL unless it is one of the program's, and profiled.
static struct live_process *process_of(struct links *links, pid_t pid)
{
	struct sampler *sampler = links->context.sampler;
	if (sampler->plan->whole_system && !descends_from_collector(pid))
		return NULL;
	if (sampler->methods->meet)
		sampler->methods->meet(sampler, pid);
	struct live_process *process = tasks_process(&sampler->recorder->tasks, pid);
	if (process)
		newcomer_introduce_process(process);
	return process;
}

static struct linked_process *link_process(struct links *links, struct live_process *process)
{
	if (!process->linked) {
		process->linked = xcalloc(1, sizeof(*process->linked));
		process->linked->index = vec_push(&links->processes, process->linked);
		thread_ids_init(&process->linked->threads, process);
	}
	return process->linked;
}

// Finding a thread may define it in the trace, so that is done only where its switches matter.
static struct link_asker asker_of(struct links *links, const struct caller *caller,
				  struct live_process *process)
{
	pid_t tid = (pid_t)caller->request.tid;
	bool is_followed = links->context.sampling->needs_switches && process &&
			   caller->request.purpose != CHANNEL_NOTICE;
	if (!is_followed || !thread_ids_find(&link_process(links, process)->threads, &tid))
		return (struct link_asker){0};
	return (struct link_asker){tid, caller->request.asked_ns};
}

static void reply(const struct links *links, const struct caller *caller, int pool_fd,
		  uint32_t pool_extents)
{
	struct channel_reply reply = {monotonic_ns(), pool_extents,
				      links->services[caller->service].options};
	shared_file_send(caller->fd, &reply, sizeof(reply), (int[]){links->board_fd, pool_fd},
			 pool_fd < 0 ? 1 : 2);
}

static void admit_peer(struct links *links, const struct caller *caller,
		       struct live_process *process)
{
	size_t service = caller->service;
	scoped_free struct peer *peer = xcalloc(1, sizeof(*peer));
	scoped_fd int pool_fd = pool_reader_open(&peer->pool);
	if (pool_fd < 0)
		return;
	struct linked_process *linked = link_process(links, process);
	// The same library calls twice only across an exec that the sampler missed.
	dismiss_peer(links, linked, service);
	peer->shown.process = process;
	links->services[service].peers++;
	reply(links, caller, pool_fd, peer->pool.view.extent_count);
	linked->peers[service] = take_pointer(&peer);
	CALL(links, service, join, &linked->peers[service]->shown);
}

// Unless a service takes the socket, it is closed here, which a library takes as a refusal.
static void admit(struct links *links, const struct caller *caller)
{
	scoped_fd int socket = caller->fd;
	size_t service = caller->service;
	enum channel_purpose purpose = caller->request.purpose;
	if (!links->services[service].state)
		return;
	struct live_process *process = process_of(links, caller->pid);
	struct link_asker asker = asker_of(links, caller, process);
	link_note_answer(&links->context, asker);
	if (process && purpose == CHANNEL_RECORDS && library_of(service)->service->record)
		admit_peer(links, caller, process);
	if (process && purpose == CHANNEL_DIALOGUE)
		reply(links, caller, -1, 0);
	if (purpose == CHANNEL_NOTICE || (process && purpose == CHANNEL_DIALOGUE))
		CALL(links, service, call, process, caller->pid, asker, take_fd(&socket));
}

// Nobody waits for a notice to be read, so any number may have come since the last round.
static void hear_last_notices(struct links *links)
{
	// A program that runs on may never stop calling.
	for (int heard = 0, before = -1; before < heard && heard < CHANNEL_MOST_WAITING;) {
		before = heard;
		channel_server_listen(&links->server);
		for (struct caller caller; channel_server_next(&links->server, &caller); heard++) {
			if (caller.request.purpose == CHANNEL_NOTICE)
				admit(links, &caller);
			else
				close(caller.fd);
		}
		for_each_analysis(service)
			CALL(links, service, work);
	}
}

void links_end(struct links *links)
{
	hear_last_notices(links);
	channel_server_deinit(&links->server);
	obstacles_check_board(&links->obstacles);
	struct tasks *tasks = &links->context.recorder->tasks;
	vec_for_each(process, &tasks->processes)
		end_process(links, *process);
	// The link joined the observers last, and leaves them before the analyses do.
	assert(vec_last(&tasks->observations).state == links);
	tasks->observations.count--;
	for_each_analysis(service) {
		CALL(links, service, close);
		links->services[service].state = NULL;
	}
	links->context.sampler = NULL;
}

void links_deinit(struct links *links)
{
	if (links->context.sampler)
		links_end(links);
	else
		channel_server_deinit(&links->server);
	alarm_deinit(&links->alarm);
	if (links->context.board) {
		munmap(links->context.board, BOARD_BYTES);
		close(links->board_fd);
	}
	vec_deinit(&links->processes);
	buffer_deinit(&links->scratch);
	obstacles_deinit(&links->obstacles);
	free(links->program);
}

void links_add_fds(const struct links *links, struct poll_set *set)
{
	channel_server_add_fds(&links->server, set);
	alarm_add_fds(&links->alarm, set);
	for_each_analysis(service)
		CALL(links, service, add_fds, set);
}

// Only records that are there by now are read after the drain, which covers their threads.
void links_before_drain(struct links *links)
{
	channel_server_listen(&links->server);
	vec_for_each(linked, &links->processes) {
		for_each_analysis(service) {
			if ((*linked)->peers[service])
				pool_reader_look(&(*linked)->peers[service]->pool);
		}
	}
}

void links_after_drain(struct links *links, bool reads_all)
{
	for (struct caller caller; channel_server_next(&links->server, &caller);)
		admit(links, &caller);
	read_pools(links, reads_all ? SIZE_MAX : ROUTINE_BYTES);
	for_each_analysis(service)
		CALL(links, service, work);
}

void links_flush(struct links *links)
{
	obstacles_check_board(&links->obstacles);
	for_each_analysis(service)
		CALL(links, service, flush);
}

// One that has only asked counts too: it may resume as soon as it has its answer.
bool links_may_resume(const struct links *links)
{
	vec_for_each(caller, &links->server.callers) {
		if (caller->has_asked && library_of(caller->service)->can_resume)
			return true;
	}
	for_each_analysis(service) {
		if (links->services[service].peers && library_of(service)->can_resume)
			return true;
	}
	return false;
}

// A library that is loaded on demand does not see a seccomp filter that is added later.
bool links_can_ring(const struct links *links)
{
	long own_filters = seccomp_filters_of(getpid());
	vec_for_each(linked, &links->processes) {
		for_each_analysis(service) {
			const struct peer *peer = (*linked)->peers[service];
			if (peer && library_of(service)->can_resume &&
			    seccomp_filters_of(peer->shown.process->account.pid) > own_filters)
				return false;
		}
	}
	return true;
}

void links_set_off_since(struct links *links, int64_t time_ns)
{
	struct board *board = links->context.board;
	links->context.off_since_ns = time_ns;
	if (board && board->is_sampler_off != (time_ns != 0))
		board->is_sampler_off = time_ns != 0;
}

void links_set_paused(struct links *links, bool paused, int64_t time_ns)
{
	link_note_change(&links->context, paused, time_ns);
	// A plain store also repairs what a target overwrote.
	if (links->context.board)
		links->context.board->change =
			board_change(links->context.origin_ns, paused, time_ns);
}
