// The service of the library of waits: turns its calls, releases and regions into episodes.
#include "analysis/waits/collect/wait_stacks.h"
#include "analysis/waits/messages.h"
#include "base/file.h"
#include "base/macros.h"
#include "collect/link/libraries.h"
#include "collect/link/obstacles.h"

enum { ARGUMENT_CODE_BYTES = 192 };

static void *open_service(struct link_context *context, void *waits, uint32_t *options)
{
	*options = context->sampler->switch_stack_bytes;
	((struct waits *)waits)->link = context;
	return waits;
}

static bool is_possible(struct waits *w, int64_t begin_ns, int64_t end_ns)
{
	// The clock of a time namespace is matched only to within a round trip.
	if (end_ns > w->now_ns)
		w->now_ns = monotonic_ns() + NS_PER_SECOND;
	return begin_ns >= w->link->origin_ns - NS_PER_SECOND && begin_ns <= end_ns &&
	       end_ns <= w->now_ns;
}

static void write_episode(struct waits *w, struct trace_episode episode, int64_t begin_ns,
			  int64_t end_ns)
{
	episode.time_ns = (uint64_t)begin_ns;
	episode.length_ns = (uint64_t)(end_ns - begin_ns);
	trace_write(w->recorder->trace, &(struct trace_record){TRACE_EPISODE, .episode = episode});
}

static bool read_stack(struct reader *in, struct unwind_regs *regs, struct stack_memory *memory)
{
	static const uint8_t numbers[] = WAIT_REGISTER_NUMBERS;
	if (in->left < sizeof(struct wait_registers))
		return false;
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		regs_set(regs, numbers[i], reader_le64(in));
	*memory = (struct stack_memory){regs->values[numbers[1]], {in->next, in->left}};
	return true;
}

static uint32_t object_of(struct waits *w, struct live_process *process,
			  const struct wait_call *call, const char *path)
{
	struct sync_objects *objects = &w->objects;
	// A program without /proc has no paths, but a peek may have found this one.
	if (call->type == SYNC_FILE)
		return *path ? sync_object_of_file(objects, process, path) : 0;
	if (call->type <= SYNC_FUTEX && call->subject)
		return sync_object_at(objects, process, call->type, call->subject, call->creator);
	return sync_object_of_type(objects, process, call->type);
}

// A record can be newer than the switches that have been read.
static bool may_have_blocked(const struct waits *w, const struct link_record *record,
			     const struct wait_call *call)
{
	struct live_thread *thread = tasks_thread(&w->recorder->tasks, record->tid);
	return !thread || call->end_ns > w->recorder->schedule.reported_ns ||
	       off_cpu_may_have_blocked(&waits_of(thread)->off_cpu, call->begin_ns, call->end_ns);
}

static bool take_call(struct waits *w, struct live_process *process,
		      const struct link_record *record)
{
	struct reader in = reader_of(record->payload.data, record->payload.size);
	const struct wait_call *call = (const void *)reader_take(&in, sizeof(*call));
	if (!call || !call->type || call->type >= SYNC_REGION ||
	    !is_possible(w, call->begin_ns, call->end_ns))
		return false;
	struct reader padded = reader_slice(&in, MIN(call->path_bytes, WAIT_MOST_PATH_BYTES));
	const char *path = reader_string(&padded);
	bool is_release = record->type == WAIT_RELEASE;
	bool has_blocked = !is_release && may_have_blocked(w, record, call);
	// A slow read is no wait, but spinning for a lock is.
	if (!is_release && !has_blocked && !sync_is_lock(call->type))
		return true;
	struct unwind_regs regs = {0};
	struct stack_memory memory;
	struct wait_place place = {0};
	bool has_stack = read_stack(&in, &regs, &memory);
	if (has_stack && is_release)
		place.stack = release_stack(w, process, &regs, &memory);
	else if (has_stack && has_blocked)
		wait_stack(w, process, &regs, &memory, &place);
	struct trace_episode episode = {.type = is_release ? EPISODE_RELEASE : EPISODE_CALL,
					.thread = record->thread,
					.stack = place.stack,
					.object = object_of(w, process, call, path)};
	write_episode(w, episode, call->begin_ns, call->end_ns);
	return true;
}

// Whether the code before a return address holds the body's address, absolute or from the pc.
static bool passes_body(struct live_process *process, const struct region_run *run)
{
	const struct mapping *mapping = tasks_mapping_at(process, run->caller - 1);
	uint8_t code[ARGUMENT_CODE_BYTES];
	uint64_t start = run->caller - sizeof(code), address = 0;
	if (!mapping ||
	    !elf_image_address_of(&mapping->module->image, start - mapping->bias, &address) ||
	    !elf_image_read(&mapping->module->image, address, code, sizeof(code)))
		return false;
	for (size_t end = sizeof(int32_t); end <= sizeof(code); end++) {
		int32_t operand;
		memcpy(&operand, code + end - sizeof(operand), sizeof(operand));
		if ((uint64_t)operand == run->body || start + end + (uint64_t)operand == run->body)
			return true;
	}
	return false;
}

// clang's bodies have no names of their own, so the call is the better place. But a function that
// ends in a region jumps to the runtime, and the return address is then its caller's.
static uint32_t frame_of_run(struct waits *w, struct live_process *process,
			     const struct region_run *run)
{
	struct code_space code = tasks_code_of(process);
	uint32_t call = code.frame_at(code.context, run->caller ? run->caller - 1 : run->body);
	if (!run->caller || !run->body)
		return call;
	uint32_t body = code.frame_at(code.context, run->body);
	// Looking reads the file, so the answer is kept.
	if (map_get(&w->frame_by_call, map_pair(call, body)) == MAP_NONE)
		map_put(&w->frame_by_call, map_pair(call, body),
			passes_body(process, run) ? call : body);
	return map_get(&w->frame_by_call, map_pair(call, body));
}

static bool take_run(struct waits *w, struct live_process *process,
		     const struct link_record *record)
{
	const struct region_run *run = (const void *)record->payload.data;
	if (record->payload.size != sizeof(*run) || !is_possible(w, run->begin_ns, run->end_ns))
		return false;
	uint32_t frame = frame_of_run(w, process, run);
	int64_t idle_ns = CLAMP(run->idle_ns, 0, run->end_ns - run->begin_ns);
	struct trace_episode episode = {
		.type = record->type == WAIT_REGION ? EPISODE_REGION : EPISODE_MEMBER,
		.flags = run->has_tasks ? EPISODE_HAS_TASKS : 0,
		.thread = record->thread,
		.object = sync_object_of_region(&w->objects, process, frame),
		.imbalance_ns = (uint64_t)CLAMP(run->imbalance_ns, 0, idle_ns),
		.idle_ns = (uint64_t)idle_ns,
	};
	w->limits.has_region_with_tasks |= run->has_tasks != 0;
	if (record->type == WAIT_REGION || !link_is_off_since(w->link, run->begin_ns)) {
		write_episode(w, episode, run->begin_ns, run->end_ns);
		return true;
	}
	struct live_thread *thread = tasks_thread(process->tasks, record->tid);
	episode.time_ns = (uint64_t)run->begin_ns;
	if (thread)
		waits_of(thread)->held_member = episode;
	return true;
}

static bool take_work(struct waits *w, const struct link_record *record)
{
	const struct region_phase *work = (const void *)record->payload.data;
	if (record->payload.size != sizeof(*work) || !is_possible(w, work->begin_ns, work->end_ns))
		return false;
	struct trace_episode episode = {
		.type = EPISODE_WORK, .thread = record->thread, .phase = work->number};
	write_episode(w, episode, work->begin_ns, work->end_ns);
	return true;
}

static bool take_record(void *state, struct link_peer *peer, const struct link_record *record)
{
	if (record->type <= WAIT_RELEASE)
		return take_call(state, peer->process, record);
	if (record->type == WAIT_WORK)
		return take_work(state, record);
	return record->type <= WAIT_MEMBER && take_run(state, peer->process, record);
}

static void note_drops(void *state, uint64_t total)
{
	((struct waits *)state)->limits.dropped_calls = total;
}

static bool uses_musl(const struct live_process *process)
{
	vec_for_each(mapping, &process->space.mappings) {
		const char *path = mapping->module->path;
		if (path_has_name_start(path, "ld-musl-") || strstr(path, "-musl/libc.so"))
			return true;
	}
	return false;
}

// musl's loader does not see wrappers that are exported only under a version.
static void check_mapping(void *state, const struct live_process *process, const char *path)
{
	if (path_has_name_start(path, "libgomp") && uses_musl(process))
		obstacles_say(((struct waits *)state)->link->obstacles,
			      xasprintf("the result lacks the OpenMP regions of %s, since it uses "
					"musl; build it with glibc",
					process->name));
}

static const struct link_service service = {
	.open = open_service,
	.close = waits_write_limits,
	.record = take_record,
	.dropped = note_drops,
	.mapped = check_mapping,
};

const struct target_library waits_library = {
	INTERPOSE_LIBRARY,
	"analysis/waits/target",
	&service,
	.brings = "the names of locks and OpenMP regions",
	.if_missing = "Kelvin has no wrappers of locks for this machine, so waits will lack their "
		      "objects and regions",
};
