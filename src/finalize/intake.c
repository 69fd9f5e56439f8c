#include "finalize/recording.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "finalize/intake.h"

enum { MOST_INFO_KEYS = 1024, MOST_ORIGINS = 1 << 15 };

static void intake_deinit(struct intake *intake)
{
	map_deinit(&intake->process_by_id);
	map_deinit(&intake->thread_by_id);
	map_deinit(&intake->origin_by_id);
	map_deinit(&intake->frame_by_id);
	map_deinit(&intake->stack_by_id);
	map_deinit(&intake->origin_by_identity);
	map_deinit(&intake->stack_by_parts);
	vec_deinit(&intake->frames);
	vec_deinit(&intake->stacks);
	vec_deinit(&intake->symbols);
	vec_deinit(&intake->renamings);
	vec_deinit(&intake->path);
	vec_deinit(&intake->sampled);
	map_deinit(&intake->event_by_id);
	timeline_deinit(&intake->timeline);
	activity_deinit(&intake->activity);
	map_deinit(&intake->object_by_id);
	map_deinit(&intake->region_by_id);
	map_deinit(&intake->region_by_frame);
	map_deinit(&intake->call_count_by_place);
}

void recording_deinit(struct recording *recording)
{
	vec_for_each(origin, &recording->origins) {
		vec_deinit(&origin->sites);
		vec_deinit(&origin->symbols);
		vec_deinit(&origin->statics);
		map_deinit(&origin->frame_by_offset);
	}
	vec_deinit(&recording->origins);
	intern_pool_deinit(&recording->strings);
}

static uint32_t index_or(const struct map *by_id, uint32_t id, uint32_t otherwise)
{
	uint32_t index = map_get(by_id, id);
	return index == MAP_NONE ? otherwise : index;
}

// A process or thread whose record was lost, or has yet to come, is called [Unknown].
uint32_t intake_process(struct intake *intake, uint32_t id)
{
	struct profile *profile = intake->profile;
	uint32_t index = map_intern(&intake->process_by_id, id, (uint32_t)profile->processes.count);
	if (index == profile->processes.count)
		vec_push(&profile->processes, (struct process){profile->modules.items[0].name});
	return index;
}

uint32_t intake_thread(struct intake *intake, uint32_t id, uint32_t process_id)
{
	struct profile *profile = intake->profile;
	uint32_t index = map_intern(&intake->thread_by_id, id, (uint32_t)profile->threads.count);
	if (index == profile->threads.count)
		vec_push(&profile->threads, (struct thread){profile->modules.items[0].name,
							    intake_process(intake, process_id)});
	return index;
}

static void take_process(struct intake *intake, const struct trace_process *process)
{
	uint32_t index = intake_process(intake, process->id);
	intake->profile->processes.items[index] = (struct process){
		intern_string(&intake->profile->strings, process->name), process->pid};
}

static void take_thread(struct intake *intake, const struct trace_thread *thread)
{
	uint32_t index = intake_thread(intake, thread->id, thread->process);
	const char *name = intern_string(&intake->profile->strings, thread->name);
	if (thread->since_ns)
		vec_push(&intake->renamings, (struct renaming){thread->since_ns, index, name});
	else
		intake->profile->threads.items[index] =
			(struct thread){name, intake_process(intake, thread->process), thread->tid,
					thread->continues};
}

static struct bytes lasting_bytes(struct intern_pool *pool, struct bytes bytes)
{
	uint32_t number = intern_bytes(pool, bytes.data, bytes.size);
	return (struct bytes){(const uint8_t *)pool->entries.items[number].bytes, bytes.size};
}

// Equal for modules that are the same code. JIT code is each process's own.
static uint32_t identity_of(struct intern_pool *pool, const struct trace_module *module)
{
	bool has_id = module->build_id.size;
	const uint64_t parts[] = {
		module->type,
		module->type == TRACE_MODULE_DYNAMIC ? module->id : 0,
		(uintptr_t)module->path,
		(uintptr_t)module->build_id.data,
		(uintptr_t)module->image.data,
		module->file_bytes,
		has_id ? 0 : module->modified_ns,
	};
	return intern_bytes(pool, parts, sizeof(parts));
}

uint32_t recording_keep_module(struct recording *recording, struct trace_module *module)
{
	module->path = intern_string(&recording->strings, module->path);
	module->live_path = intern_string(&recording->strings, module->live_path);
	module->root = intern_string(&recording->strings, module->root);
	module->build_id = lasting_bytes(&recording->strings, module->build_id);
	module->image = lasting_bytes(&recording->strings, module->image);
	return identity_of(&recording->strings, module);
}

static void take_module(struct intake *intake, struct trace_module module)
{
	struct recording *recording = intake->recording;
	if (module.type >= TRACE_MODULE_UNKNOWN)
		return;
	uint32_t identity = recording_keep_module(recording, &module);
	uint32_t index = map_get(&intake->origin_by_id, module.id);
	if (index == MAP_NONE && recording->origins.count > MOST_ORIGINS &&
	    map_get(&intake->origin_by_identity, identity) == MAP_NONE) {
		note_partial(intake->profile, "code in modules past the first %d is unknown",
			     MOST_ORIGINS);
		return;
	}
	if (index == MAP_NONE)
		index = map_intern(&intake->origin_by_identity, identity,
				   (uint32_t)recording->origins.count);
	if (index == recording->origins.count)
		vec_push(&recording->origins, (struct origin){.fd = -1});
	map_put(&intake->origin_by_id, module.id, index);
	struct origin *origin = &recording->origins.items[index];
	origin->module = module;
	if (origin->fd < 0 && module.id < intake->module_fd_count)
		origin->fd = intake->module_fds[module.id];
}

static void take_frame(struct intake *intake, const struct trace_frame *frame)
{
	struct pending_frame pending = {
		frame->offset, index_or(&intake->origin_by_id, frame->module, 0), NO_INDEX};
	map_put(&intake->frame_by_id, frame->id, (uint32_t)vec_push(&intake->frames, pending));
}

static uint32_t pending_stack_of(const struct intake *intake, uint32_t id)
{
	return id < intake->stacks_in_order ? id : index_or(&intake->stack_by_id, id, NO_INDEX);
}

// A parent is looked up now, so it always comes first and there can be no cycle.
static void take_stack(struct intake *intake, const struct trace_stack *stack)
{
	struct pending_stack pending = {pending_stack_of(intake, stack->parent),
					index_or(&intake->frame_by_id, stack->frame, NO_INDEX),
					NO_INDEX};
	pending.damaged = pending.parent == NO_INDEX || pending.frame == NO_INDEX ||
			  intake->stacks.items[pending.parent].damaged;
	if (pending.parent == NO_INDEX)
		pending.parent = STACK_UNKNOWN;
	uint32_t index = (uint32_t)vec_push(&intake->stacks, pending);
	if (stack->id == index && index == intake->stacks_in_order) {
		intake->stacks_in_order++;
		return;
	}
	// An id may be given again.
	while (intake->stacks_in_order > MAX(stack->id, (uint32_t)RESERVED_STACKS)) {
		uint32_t last = --intake->stacks_in_order;
		map_put(&intake->stack_by_id, last, last);
	}
	map_put(&intake->stack_by_id, stack->id, index);
}

uint32_t intake_frame_at(struct intake *intake, uint32_t origin_index, uint64_t offset)
{
	struct profile *profile = intake->profile;
	struct origin *origin = &intake->recording->origins.items[origin_index];
	uint32_t frame =
		map_intern(&origin->frame_by_offset, offset, (uint32_t)profile->frames.count);
	if (frame == profile->frames.count) {
		vec_push(&profile->frames, (struct frame){.offset = offset});
		vec_push(&intake->sampled, false);
		vec_push(&origin->sites, (struct site){offset, frame});
	}
	return frame;
}

static uint32_t use_frame(struct intake *intake, uint32_t index)
{
	if (index == NO_INDEX)
		return intake->profile->stacks.items[STACK_UNKNOWN].frame;
	struct pending_frame *pending = &intake->frames.items[index];
	if (pending->frame == NO_INDEX)
		pending->frame = intake_frame_at(intake, pending->origin, pending->offset);
	return pending->frame;
}

uint32_t intake_frame(struct intake *intake, uint32_t id)
{
	uint32_t index = map_get(&intake->frame_by_id, id);
	return index == MAP_NONE ? 0 : use_frame(intake, index);
}

static uint32_t use_stack(struct intake *intake, uint32_t index)
{
	struct pending_stack *stacks = intake->stacks.items;
	for (; stacks[index].stack == NO_INDEX; index = stacks[index].parent)
		vec_push(&intake->path, index);
	uint32_t stack = stacks[index].stack;
	while (intake->path.count) {
		struct pending_stack *callee = &stacks[intake->path.items[--intake->path.count]];
		stack = callee->stack =
			profile_intern_stack(intake->profile, &intake->stack_by_parts, stack,
					     use_frame(intake, callee->frame));
	}
	return stack;
}

uint32_t intake_stack(struct intake *intake, uint32_t id)
{
	uint32_t index = pending_stack_of(intake, id);
	return index == NO_INDEX ? STACK_ROOT : use_stack(intake, index);
}

static void take_sample(struct intake *intake, const struct trace_sample *taken)
{
	uint32_t index = pending_stack_of(intake, taken->stack);
	bool damaged = index == NO_INDEX || intake->stacks.items[index].damaged;
	struct sample sample = {
		.time_ns = timeline_time(&intake->timeline, taken->time_ns),
		.weight = taken->weight_ns,
		.stack = intake_stack(intake, taken->stack) ?: STACK_UNKNOWN,
		.thread = intake_thread(intake, taken->thread, 0),
		.cpu = taken->cpu,
		.kind = taken->kind >= SAMPLE_CONTINUED ||
					(damaged && sample_is_counted(taken->kind))
				? SAMPLE_DAMAGED
				: taken->kind,
		.concurrency = taken->concurrency,
	};
	if (taken->event) {
		uint32_t event = map_get(&intake->event_by_id, taken->event);
		if (event == MAP_NONE)
			return;
		sample.stream = intake->profile->events.items[event].stream;
		intake->profile->events.items[event].sample_count += sample_is_counted(sample.kind);
	}
	activity_see_thread(&intake->activity, sample.thread, sample.time_ns);
	if (index == NO_INDEX || !intake->stacks.items[index].is_sampled)
		intake->sampled.items[intake->profile->stacks.items[sample.stack].frame] = true;
	if (index != NO_INDEX)
		intake->stacks.items[index].is_sampled = true;
	samples_append(mixed_samples(intake->profile), sample);
}

static void take_held_sample(struct intake *intake)
{
	if (intake->holds_sample)
		take_sample(intake, &intake->held_sample);
	intake->holds_sample = false;
}

// A sample waits for the next record, while its stack is fetched from memory.
static void hold_sample(struct intake *intake, const struct trace_sample *sample)
{
	uint32_t index = pending_stack_of(intake, sample->stack);
	if (index != NO_INDEX)
		__builtin_prefetch(&intake->stacks.items[index]);
	take_held_sample(intake);
	intake->held_sample = *sample;
	intake->holds_sample = true;
}

static struct error *take_record(void *context, const struct trace_record *record)
{
	struct intake *intake = context;
	if (record->kind != TRACE_SAMPLE)
		take_held_sample(intake);
	switch (record->kind) {
	case TRACE_INFO:
		if (intake->profile->info.count < MOST_INFO_KEYS)
			profile_set_info(intake->profile, record->info.key, record->info.value);
		break;
	case TRACE_STATE:
		timeline_add(&intake->timeline, &record->state);
		break;
	case TRACE_PROCESS:
		take_process(intake, &record->process);
		break;
	case TRACE_THREAD:
		take_thread(intake, &record->thread);
		break;
	case TRACE_MODULE:
		take_module(intake, record->module);
		break;
	case TRACE_SYMBOL:
		vec_push(&intake->symbols, record->symbol);
		vec_last(&intake->symbols).name =
			intern_string(&intake->recording->strings, record->symbol.name);
		break;
	case TRACE_FRAME:
		take_frame(intake, &record->frame);
		break;
	case TRACE_STACK:
		take_stack(intake, &record->stack);
		break;
	case TRACE_SAMPLE:
		hold_sample(intake, &record->sample);
		break;
	default:
		intake_activity(intake, record);
	}
	return NULL;
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;
	return COMPARE(a->offset, b->offset);
}

static void finish_origins(struct intake *intake)
{
	struct recording *recording = intake->recording;
	vec_for_each(symbol, &intake->symbols) {
		uint32_t origin = map_get(&intake->origin_by_id, symbol->module);
		symbol->since_ns = timeline_time(&intake->timeline, symbol->since_ns);
		if (origin != MAP_NONE)
			vec_push(&recording->origins.items[origin].symbols, *symbol);
	}
	vec_for_each(origin, &recording->origins) {
		vec_sort(&origin->sites, compare_sites);
		vec_for_each(site, &origin->sites) {
			site->sampled = intake->sampled.items[site->frame];
			site->is_region =
				map_get(&intake->region_by_frame, site->frame) != MAP_NONE;
		}
	}
}

struct error *recording_read(int fd, const int *module_fds, size_t module_fd_count,
			     struct profile *profile, struct recording *recording)
{
	// Asked first: a collector that ends during the reading may write more than is read.
	*recording = (struct recording){.live = trace_is_live(fd)};
	vec_push(&recording->origins, (struct origin){{.type = TRACE_MODULE_UNKNOWN}, -1});
	scoped(intake) struct intake intake = {
		recording, profile, module_fds, module_fd_count, {profile}};
	intake.activity = (struct activity){profile, &intake.timeline};
	intake.stacks_in_order = RESERVED_STACKS;
	vec_resize(&intake.sampled, profile->frames.count);
	for (uint32_t stack = 0; stack < RESERVED_STACKS; stack++)
		vec_push(&intake.stacks, (struct pending_stack){.stack = stack});

	struct trace_health health;
	TRY(trace_read(fd, NULL, take_record, &intake, &health));
	take_held_sample(&intake);
	samples_finish(mixed_samples(profile));
	timeline_finish(&intake.timeline, &health, recording->live);
	TRY(activity_join(&intake.activity));
	vec_for_each(renaming, &intake.renamings)
		renaming->since_ns = timeline_time(&intake.timeline, renaming->since_ns);
	TRY(split_threads_by_name(profile, &intake.renamings));
	finish_origins(&intake);
	recording->trace_bytes = health.read_bytes;
	return NULL;
}
