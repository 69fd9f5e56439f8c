// The collector's side of call counting: it answers the counter library, and reads its counters.
#include "analysis/calls/collect/gaps.h"
#include "analysis/calls/collect/module_names.h"
#include "analysis/calls/collect/tally.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/link/libraries.h"
#include "collect/link/shared_file.h"
#include "collect/os/packets.h"
#include "target/shm/preloads.h"

#include <errno.h>
#include <sys/random.h>

enum { MOST_LIMITS = 16, MOST_DIALOGUES = 4096 };
// A forked child does not wait for its notice to be read, and may have ended by then.
#define REMEMBERED_NS (10 * NS_PER_SECOND)

static const char *const failure_texts[COUNT_FAILURES] = {
	[COUNT_NO_MEMORY] =
		"the program has no memory or descriptor to spare; check 'ulimit -f', -n and -v",
	[COUNT_NO_ROOM] = "no memory is free within 2 GiB of it",
	[COUNT_CODE_DIFFERS] = "its code differs from its file, as under a debugger or a uprobe",
	[COUNT_CODE_PROTECTED] = "the system forbids the program to change its code",
	[COUNT_THREADS_RUN] = "threads were running before it could be patched",
	[COUNT_SHADOW_STACK] = "the program runs with a shadow stack; see GLIBC_TUNABLES",
	[COUNT_NO_LOAD_HOOK] = "the loader's hook for debuggers is taken or too short",
};

// One connection of the library: to ask for plans and report on them, or to give notice.
struct dialogue {
	int socket;
	pid_t pid;
	struct link_asker asker;
	uint32_t process; // 0 if it has ended
	int64_t began_ns;
	uint32_t sender; // of a notice, once that is known
	bool is_answered;
	struct planned_module *awaited;
};

struct ended_process {
	pid_t pid;
	uint32_t id;
	int64_t seen_ns;
};

struct counting {
	struct link_context *context;
	struct stand_ins *stand_ins;
	uint64_t token;
	struct planner planner;
	struct gaps gaps;
	VEC(struct dialogue) dialogues;
	VEC(struct call_tally) tallies;
	VEC(struct ended_process) ended; // lately, in order
	VEC(bool) is_name_matched;
	struct intern_pool limits;
	bool was_asked;
};

__attribute__((format(printf, 2, 3))) static void add_limit(struct counting *c, const char *format,
							    ...)
{
	va_list arguments;
	va_start(arguments, format);
	scoped_free char *text = xvasprintf(format, arguments);
	va_end(arguments);
	size_t known = c->limits.entries.count;
	if (known == MOST_LIMITS || intern_bytes(&c->limits, text, strlen(text)) < known)
		return;
	tell(c->context->sampling->listener, MESSAGE_WARNING, "%s", text);
	scoped(buffer) struct buffer all = {0};
	vec_for_each(limit, &c->limits.entries)
		buffer_printf(&all, "%s%s", all.size ? ". " : "", limit->bytes);
	trace_write_info(c->context->recorder->trace, INFO_CALL_COUNT_LIMITS, "%s%s",
			 buffer_text(&all), known + 1 == MOST_LIMITS ? ". There may be more" : "");
}

static void add_uncounted_module(struct counting *c, const char *path, const char *why)
{
	add_limit(c, "calls in %s are not counted: %s", path_basename(path), why);
}

static void *open_counting(struct link_context *context, void *analysis, uint32_t *options)
{
	struct counting *c = xcalloc(1, sizeof(*c));
	c->context = context;
	c->stand_ins = analysis;
	(void)!getrandom(&c->token, sizeof(c->token), 0);
	planner_init(&c->planner);
	c->gaps = (struct gaps){&c->planner, c->stand_ins, context->plan.counted_module_count,
				context->sampler->is_polled};
	vec_resize(&c->is_name_matched, context->plan.counted_module_count);
	*options = context->plan.counted_module_count ? COUNT_LIBRARIES : 0;
	trace_write_info(context->recorder->trace, INFO_COUNTS_CALLS, "1");
	return c;
}

static void answer(struct counting *c, struct dialogue *dialogue,
		   const struct planned_module *planned)
{
	bool has_plan = planned && !planned->failure;
	struct count_answer message;
	memset(&message, 0, sizeof(message));
	message.token = c->token;
	message.plan = has_plan ? planned->id : 0;
	link_note_answer(c->context, dialogue->asker);
	shared_file_send(dialogue->socket, &message, sizeof(message),
			 has_plan ? &planned->plan.fd : NULL, has_plan);
	dialogue->awaited = NULL;
}

static bool is_wanted(struct counting *c, const struct count_message *question, const char *path)
{
	bool wanted = question->is_program;
	for (size_t i = 0; i < c->is_name_matched.count; i++) {
		if (module_name_matches(c->context->plan.counted_modules[i], question->name, path))
			wanted = c->is_name_matched.items[i] = true;
	}
	return wanted;
}

static void hear_question(struct counting *c, struct dialogue *dialogue,
			  const struct count_message *question)
{
	struct recorder *recorder = c->context->recorder;
	struct live_process *process = tasks_process(&recorder->tasks, dialogue->pid);
	if (!process || process->id != dialogue->process)
		return;
	// The ptrace sampler learns of mappings late, and perf_event may have lost them.
	if (!dialogue->is_answered)
		tasks_reread_mappings(process);
	dialogue->is_answered = c->was_asked = true;
	const struct mapping *mapping = address_space_find(&process->space, question->address);
	if (mapping)
		gaps_cover(&c->gaps, process, mapping->module->path);
	if (!mapping || mapping->module->type != TRACE_MODULE_FILE ||
	    !is_wanted(c, question, mapping->module->path)) {
		answer(c, dialogue, NULL);
		return;
	}
	if (question->is_late)
		add_limit(c, "calls from the constructors of libraries are not counted: another "
			     "library asks to start first");
	dialogue->awaited = planner_request(&c->planner, &recorder->modules, mapping->module);
	if (!question->is_program)
		dialogue->awaited->gaps.is_library = true;
	if (dialogue->awaited->is_ready)
		answer(c, dialogue, dialogue->awaited);
}

// The image that the sender had at the time: a forked child often executes another program at once.
static uint32_t find_sender(const struct counting *c, const struct dialogue *dialogue,
			    int64_t time_ns)
{
	size_t first = vec_count_at_most(&c->ended, seen_ns, time_ns);
	for (size_t i = first; i < c->ended.count; i++) {
		if (c->ended.items[i].pid == dialogue->pid)
			return c->ended.items[i].id;
	}
	return dialogue->process;
}

// A sampler that polls never sees a child that is soon gone. Its calls count all the same.
static uint32_t add_unseen_process(struct counting *c, pid_t pid, const char *name)
{
	struct tasks *tasks = &c->context->recorder->tasks;
	struct live_process unseen = {
		.account.pid = pid,
		.tasks = tasks,
		.id = trace_next_id(tasks->trace, TRACE_PROCESS, &tasks->last_process_id),
		.name = (char *)name};
	struct trace_process record = {unseen.id, (uint32_t)pid, name};
	trace_write(tasks->trace, &(struct trace_record){TRACE_PROCESS, .process = record});
	tasks_add_unseen_thread(&unseen, pid);
	return unseen.id;
}

// 0 for a process that is not profiled.
static uint32_t sender_of(struct counting *c, struct dialogue *dialogue,
			  const struct count_message *message)
{
	if (dialogue->is_answered)
		return dialogue->process;
	if (!dialogue->sender)
		dialogue->sender = find_sender(c, dialogue, message->time_ns);
	if (!dialogue->sender && c->context->sampling->follow_children)
		dialogue->sender = add_unseen_process(c, dialogue->pid, message->name);
	return dialogue->sender;
}

static struct call_tally *tally_of(struct counting *c, uint32_t process,
				   const struct planned_module *planned)
{
	vec_for_each(tally, &c->tallies) {
		if (tally->process == process && tally->plan == &planned->plan)
			return tally;
	}
	vec_resize(&c->tallies, c->tallies.count + 1);
	call_tally_init(&vec_last(&c->tallies), c->context->recorder->trace, &planned->plan,
			process, planned->module);
	return &vec_last(&c->tallies);
}

static void hear_result(struct counting *c, struct dialogue *dialogue,
			const struct count_message *result, int *counters_fd)
{
	const char *why = failure_texts[MIN(result->failure, COUNT_FAILURES - 1U)];
	if (result->type == COUNT_FAILED && !result->plan)
		add_uncounted_module(c, "libraries that are loaded later", why);
	const struct planned_module *planned = planner_find(&c->planner, result->plan);
	uint32_t process = planned ? sender_of(c, dialogue, result) : 0;
	if (!process)
		return;
	struct call_tally *tally = tally_of(c, process, planned);
	const struct live_process *live =
		tasks_process(&c->context->recorder->tasks, dialogue->pid);
	tally->has_ended = !live || live->id != process;
	if (result->type == COUNT_STARTED && *counters_fd >= 0) {
		call_tally_add(tally, take_fd(counters_fd));
		return;
	}
	if (result->type == COUNT_STARTED)
		why = "Kelvin ran out of descriptors; raise 'ulimit -Hn'";
	call_tally_spoil(tally, why);
	add_uncounted_module(c, planned->path, why);
}

static void hear_of_escape(struct counting *c, struct dialogue *dialogue,
			   const struct count_message *notice, int program_fd)
{
	struct stat file;
	if (fstat(program_fd, &file) == 0 && S_ISREG(file.st_mode) &&
	    gaps_may_miss(&c->gaps, program_fd))
		gaps_note_child(&c->gaps, sender_of(c, dialogue, notice), program_fd);
}

// Returns what recv does. `*fd` is set if a descriptor came.
static ssize_t receive(int socket, struct count_message *message, int *fd)
{
	union channel_rights rights;
	struct msghdr header = {.msg_iov = &(struct iovec){message, sizeof(*message)},
				.msg_iovlen = 1,
				.msg_control = &rights,
				.msg_controllen = CMSG_LEN(sizeof(*fd))};
	ssize_t got = packet_receive_message(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *control = got >= 0 ? CMSG_FIRSTHDR(&header) : NULL;
	if (control && control->cmsg_type == SCM_RIGHTS &&
	    control->cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(control), sizeof(*fd));
	message->name[sizeof(message->name) - 1] = '\0';
	return got;
}

// Hears what has come. False if the dialogue is over.
static bool listen_to(struct counting *c, struct dialogue *dialogue)
{
	enum { MOST_MESSAGES_AT_ONCE = 256 };
	for (int i = 0; i < MOST_MESSAGES_AT_ONCE; i++) {
		struct count_message message;
		scoped_fd int fd = -1;
		ssize_t got = receive(dialogue->socket, &message, &fd);
		if (got < 0 && errno == EAGAIN)
			return dialogue->process ||
			       monotonic_ns() - dialogue->began_ns < REMEMBERED_NS;
		if (got != sizeof(message) ||
		    (message.type != COUNT_ASK && message.token != c->token))
			return false;
		if (message.type == COUNT_ASK)
			hear_question(c, dialogue, &message);
		else if (message.type == COUNT_ESCAPES)
			hear_of_escape(c, dialogue, &message, fd);
		else
			hear_result(c, dialogue, &message, &fd);
	}
	return true;
}

static void take_call(void *state, struct live_process *process, pid_t pid, struct link_asker asker,
		      int socket)
{
	struct counting *c = state;
	if (process || c->dialogues.count < MOST_DIALOGUES)
		vec_push(&c->dialogues,
			 (struct dialogue){socket, pid, asker, process ? process->id : 0,
					   monotonic_ns()});
	else
		close(socket);
}

static void add_fds(void *state, struct poll_set *set)
{
	struct counting *c = state;
	vec_push(set, (struct pollfd){c->planner.done_fd, POLLIN});
	vec_for_each(dialogue, &c->dialogues)
		vec_push(set, (struct pollfd){dialogue->socket, POLLIN});
}

static void publish_plan(struct counting *c, struct planned_module *planned)
{
	if (planned->failure) {
		add_uncounted_module(c, planned->path, planned->failure->message);
	} else {
		tell(c->context->sampling->listener, MESSAGE_LOG,
		     "counting the calls of %zu functions in %s, and not of %zu",
		     planned->plan.offsets.count, planned->path, planned->plan.refusals.count);
		stand_ins_add_plan(c->stand_ins, planned->id, &planned->plan.origins);
	}
	vec_for_each(dialogue, &c->dialogues) {
		if (dialogue->awaited == planned)
			answer(c, dialogue, planned);
	}
}

// Counters hold a descriptor each, so those of processes that have ended do not wait for a flush.
static void read_tallies(struct counting *c, bool reads_all)
{
	size_t kept = 0;
	vec_for_each(tally, &c->tallies) {
		bool is_due = reads_all || (tally->has_ended && !tally->was_read_at_end);
		if (is_due && !call_tally_read(tally)) {
			call_tally_spoil(tally, "its counters were overwritten");
			add_limit(
				c,
				"some calls are not counted: the program overwrote their counters; "
				"look for a stray write with -fsanitize=address");
		}
		tally->was_read_at_end = tally->has_ended;
		if (tally->has_ended && !tally->live.count)
			call_tally_deinit(tally);
		else
			c->tallies.items[kept++] = *tally;
	}
	c->tallies.count = kept;
}

static void work(void *state)
{
	struct counting *c = state;
	size_t kept = 0;
	vec_for_each(dialogue, &c->dialogues) {
		if (listen_to(c, dialogue))
			c->dialogues.items[kept++] = *dialogue;
		else
			close(dialogue->socket);
	}
	c->dialogues.count = kept;
	for (struct planned_module *planned; (planned = planner_next_ready(&c->planner));)
		publish_plan(c, planned);
	read_tallies(c, false);
}

static void end_process(void *state, struct live_process *process)
{
	struct counting *c = state;
	vec_push(&c->ended,
		 (struct ended_process){process->account.pid, process->id, monotonic_ns()});
	vec_for_each(tally, &c->tallies)
		tally->has_ended |= tally->process == process->id;
	// One that ends while it waits for its plans has made no call.
	bool is_starting = false;
	vec_for_each(dialogue, &c->dialogues)
		is_starting |= dialogue->process == process->id && dialogue->awaited;
	if (!is_starting)
		gaps_check_process(&c->gaps, process);
}

static void write_gaps(struct counting *c, bool is_last)
{
	vec_for_each(each, &c->planner.all) {
		struct planned_module *planned = planner_find(&c->planner, (*each)->id);
		const char *why = planned ? gaps_write(&c->gaps, c->context->recorder->trace,
						       planned, is_last)
					  : NULL;
		if (why)
			add_limit(c, "some calls in %s are not counted: %s",
				  path_basename(planned->path), why);
	}
}

static void flush(void *state)
{
	struct counting *c = state;
	read_tallies(c, true);
	write_gaps(c, false);
	vec_drop_front(&c->ended,
		       vec_count_at_most(&c->ended, seen_ns, monotonic_ns() - REMEMBERED_NS));
}

static void keep(void *state, const struct sweep *sweep)
{
	struct counting *c = state;
	struct recorder *recorder = c->context->recorder;
	scoped(map) struct map used_plans = {0};
	vec_for_each(tally, &c->tallies) {
		trace_keep(recorder->trace, TRACE_PROCESS, tally->process);
		map_put(&used_plans, (uintptr_t)tally->plan, 0);
	}
	vec_for_each(dialogue, &c->dialogues) {
		trace_keep(recorder->trace, TRACE_PROCESS, dialogue->process);
		trace_keep(recorder->trace, TRACE_PROCESS, dialogue->sender);
	}
	vec_for_each(each, &c->planner.all) {
		struct planned_module *planned = *each;
		if (!planned->is_ready ||
		    map_get(&used_plans, (uintptr_t)&planned->plan) != MAP_NONE)
			planned->used_ns = sweep->now_ns;
	}
	gaps_forget(&c->gaps, &recorder->tasks, sweep->stale_ns);
	for (uint32_t id; (id = planner_forget_next(&c->planner, sweep->now_ns - REMEMBERED_NS));)
		stand_ins_drop_plan(c->stand_ins, id);
	vec_for_each(planned, &c->planner.all)
		trace_keep(recorder->trace, TRACE_MODULE, (*planned)->module);
}

static void close_counting(void *state)
{
	struct counting *c = state;
	work(c);
	flush(c);
	write_gaps(c, true);
	for (size_t i = 0; c->was_asked && i < c->is_name_matched.count; i++) {
		if (!c->is_name_matched.items[i])
			add_limit(c,
				  "call-count-modules names '%s', but no such library was loaded; "
				  "'-report hotspots -group-by module' lists those that ran",
				  c->context->plan.counted_modules[i]);
	}
	vec_for_each(dialogue, &c->dialogues)
		close(dialogue->socket);
	vec_for_each(tally, &c->tallies)
		call_tally_deinit(tally);
	gaps_deinit(&c->gaps);
	planner_deinit(&c->planner);
	vec_deinit(&c->dialogues);
	vec_deinit(&c->tallies);
	vec_deinit(&c->ended);
	vec_deinit(&c->is_name_matched);
	intern_pool_deinit(&c->limits);
	free(c);
}

static struct error *check_machine(void)
{
	if (OWN_MACHINE == (int)EM_X86_64)
		return NULL;
	return error_with_hint(error_usage("calls can be counted only on x86-64"),
			       "leave out the knobs that ask for call counts");
}

static const struct link_service service = {
	.open = open_counting,
	.close = close_counting,
	.call = take_call,
	.process_ending = end_process,
	.add_fds = add_fds,
	.work = work,
	.flush = flush,
	.keep = keep,
};

static const struct target_library library = {
	COUNTER_LIBRARY,	 "analysis/calls/target",	 &service,
	.brings = "call counts", .check_machine = check_machine,
};

const struct analysis_collection calls_collection = {
	.open = stand_ins_new,
	.deinit = stand_ins_free,
	.observer = &stand_ins_observer,
	.library = &library,
};
