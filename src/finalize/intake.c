#include "finalize/intake.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"
#include "finalize/analysis.h"
#include "finalize/window.h"

enum { MOST_ORIGINS = 1 << 15 };
_Static_assert(MAP_NONE == NO_INDEX, "an id that is missing has no index");

static void intake_deinit(struct intake *intake)
{
	void **state = intake->states.items;
	for_each_finalization(analysis) {
		if (analysis->deinit)
			analysis->deinit(*state);
		free(*state++);
	}
	vec_deinit(&intake->states);
	timeline_deinit(&intake->timeline);
	stamper_deinit(&intake->stamper);
	vec_deinit(&intake->lives);
	struct map *maps[] = {
		&intake->stream_by_event,    &intake->process_by_id, &intake->thread_by_id,
		&intake->origin_by_id,	     &intake->frame_by_id,   &intake->stack_by_id,
		&intake->text_by_id,	     &intake->value_by_id,   &intake->stream_by_declaration,
		&intake->origin_by_identity, &intake->stack_by_parts};
	for (size_t i = 0; i < COUNT_OF(maps); i++)
		map_deinit(maps[i]);
	vec_deinit(&intake->frames);
	vec_deinit(&intake->stacks);
	vec_deinit(&intake->symbols);
	vec_deinit(&intake->renamings);
	vec_deinit(&intake->path);
}

void recording_init(struct recording *recording, struct profile *profile)
{
	profile_init(profile);
	*recording = (struct recording){0};
	vec_push(&recording->origins, (struct code_origin){{.type = TRACE_MODULE_UNKNOWN}, -1});
	vec_resize(&recording->sampled, profile->frames.count);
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
	vec_deinit(&recording->sampled);
	intern_pool_deinit(&recording->strings);
}

uint64_t intake_time(struct intake *intake, uint64_t time_ns)
{
	return timeline_time(&intake->timeline, time_ns);
}

// A process or thread whose record was lost, or has yet to come, is called [Unknown].
uint32_t intake_process(struct intake *intake, uint32_t id)
{
	struct profile *profile = intake->profile;
	return vec_intern(&profile->processes, &intake->process_by_id, id,
			  (struct process){profile->modules.items[0].name});
}

static uint32_t thread_in(struct intake *intake, uint32_t id, uint32_t process_id)
{
	struct profile *profile = intake->profile;
	return vec_intern(&profile->threads, &intake->thread_by_id, id,
			  (struct thread){profile->modules.items[0].name,
					  intake_process(intake, process_id)});
}

uint32_t intake_thread(struct intake *intake, uint32_t id)
{
	return thread_in(intake, id, 0);
}

void intake_see_thread(struct intake *intake, uint32_t thread, uint64_t time_ns)
{
	if (thread >= intake->lives.count)
		vec_resize(&intake->lives, thread + 1);
	struct seen_life *life = &intake->lives.items[thread];
	*life = (struct seen_life){life->is_seen ? MIN(life->first_ns, time_ns) : time_ns,
				   MAX(life->last_ns, time_ns), true};
}

const char *intake_text(struct intake *intake, uint32_t id)
{
	uint32_t number = map_get(&intake->text_by_id, id);
	return number == MAP_NONE ? profile_text(intake->profile, "")
				  : intake->profile->strings.entries.items[number].bytes;
}

static void take_process(struct intake *intake, const struct trace_process *process)
{
	uint32_t index = intake_process(intake, process->id);
	intake->profile->processes.items[index] =
		(struct process){profile_text(intake->profile, process->name), process->pid};
}

static void take_thread(struct intake *intake, const struct trace_thread *thread)
{
	uint32_t index = thread_in(intake, thread->id, thread->process);
	const char *name = profile_text(intake->profile, thread->name);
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
		index = vec_intern(&recording->origins, &intake->origin_by_identity, identity,
				   (struct code_origin){.fd = -1});
	map_put(&intake->origin_by_id, module.id, index);
	struct code_origin *origin = &recording->origins.items[index];
	origin->module = module;
	if (origin->fd < 0 && module.id < intake->module_fd_count)
		origin->fd = intake->module_fds[module.id];
}

static void take_frame(struct intake *intake, const struct trace_frame *frame)
{
	uint32_t origin = map_get(&intake->origin_by_id, frame->module);
	struct pending_frame pending = {frame->offset, origin == MAP_NONE ? 0 : origin, NO_INDEX};
	map_put(&intake->frame_by_id, frame->id, (uint32_t)vec_push(&intake->frames, pending));
}

static uint32_t pending_stack_of(const struct intake *intake, uint32_t id)
{
	return id < intake->stacks_in_order ? id : map_get(&intake->stack_by_id, id);
}

// A parent is looked up now, so it always comes first and there can be no cycle.
static void take_stack(struct intake *intake, const struct trace_stack *stack)
{
	struct pending_stack pending = {pending_stack_of(intake, stack->parent),
					map_get(&intake->frame_by_id, stack->frame), NO_INDEX};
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

uint32_t recording_frame_at(struct recording *recording, struct profile *profile, uint32_t origin,
			    uint64_t offset)
{
	struct code_origin *own = &recording->origins.items[origin];
	uint32_t frame = vec_intern(&profile->frames, &own->frame_by_offset, offset,
				    (struct frame){.offset = offset});
	if (frame == recording->sampled.count) {
		vec_push(&recording->sampled, false);
		vec_push(&own->sites, (struct code_site){offset, frame});
	}
	return frame;
}

uint32_t intake_frame_at(struct intake *intake, uint32_t module_id, uint64_t offset)
{
	uint32_t origin = map_get(&intake->origin_by_id, module_id);
	return origin == MAP_NONE
		       ? NO_INDEX
		       : recording_frame_at(intake->recording, intake->profile, origin, offset);
}

static uint32_t use_frame(struct intake *intake, uint32_t index)
{
	if (index == NO_INDEX)
		return intake->profile->stacks.items[STACK_UNKNOWN].frame;
	struct pending_frame *pending = &intake->frames.items[index];
	if (pending->frame == NO_INDEX)
		pending->frame = recording_frame_at(intake->recording, intake->profile,
						    pending->origin, pending->offset);
	return pending->frame;
}

uint32_t intake_frame(struct intake *intake, uint32_t id)
{
	uint32_t index = map_get(&intake->frame_by_id, id);
	return index == MAP_NONE ? 0 : use_frame(intake, index);
}

// Adds it to the profile, after those of its callers that are not there yet.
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
		.time_ns = intake_time(intake, taken->time_ns),
		.weight = taken->weight_ns,
		.stack = intake_stack(intake, taken->stack) ?: STACK_UNKNOWN,
		.thread = intake_thread(intake, taken->thread),
		.cpu = taken->cpu,
		.kind = taken->kind >= SAMPLE_CONTINUED ||
					(damaged && sample_is_counted(taken->kind))
				? SAMPLE_DAMAGED
				: taken->kind,
		.concurrency = taken->concurrency,
	};
	if (taken->event &&
	    (sample.stream = map_get(&intake->stream_by_event, taken->event)) == MAP_NONE)
		return;
	intake->counted_samples[sample.stream] += sample_is_counted(sample.kind);
	intake_see_thread(intake, sample.thread, sample.time_ns);
	if (index == NO_INDEX || !intake->stacks.items[index].is_sampled)
		intake->recording->sampled
			.items[intake->profile->stacks.items[sample.stack].frame] = true;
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
		return NULL;
	case TRACE_STACK:
		take_stack(intake, &record->stack);
		return NULL;
	case TRACE_SAMPLE:
		hold_sample(intake, &record->sample);
		return NULL;
	case TRACE_NAME:
		map_put(&intake->text_by_id, record->name.id,
			intern_bytes(&intake->profile->strings, record->name.text,
				     strlen(record->name.text)));
		break;
	default:
		break;
	}
	for (size_t i = 0; analysis_finalizations[i]; i++) {
		if (analysis_finalizations[i]->take)
			analysis_finalizations[i]->take(intake->states.items[i], intake, record);
	}
	return NULL;
}

ORDER_BY(compare_sites, struct code_site, offset)

void recording_sort_sites(struct recording *recording, const struct profile *profile)
{
	scoped_free bool *is_region = xcalloc(profile->frames.count, sizeof(bool));
	vec_for_each(name, &profile->span_names)
		is_region[name->frame] |= name->type == SPAN_REGION;
	vec_for_each(origin, &recording->origins) {
		vec_sort(&origin->sites, compare_sites);
		vec_for_each(site, &origin->sites) {
			site->sampled = recording->sampled.items[site->frame];
			site->is_region = is_region[site->frame];
		}
	}
}

static void finish_origins(struct intake *intake)
{
	struct recording *recording = intake->recording;
	vec_for_each(symbol, &intake->symbols) {
		uint32_t origin = map_get(&intake->origin_by_id, symbol->module);
		symbol->since_ns = intake_time(intake, symbol->since_ns);
		if (origin != MAP_NONE)
			vec_push(&recording->origins.items[origin].symbols, *symbol);
	}
	recording_sort_sites(recording, intake->profile);
}

static struct error *add_spans_and_samples(struct intake *intake)
{
	for (size_t i = 0; analysis_finalizations[i]; i++) {
		if (analysis_finalizations[i]->add_spans)
			analysis_finalizations[i]->add_spans(intake->states.items[i], intake);
	}
	stamper_prepare(&intake->stamper);
	for (size_t i = 0; analysis_finalizations[i]; i++) {
		if (analysis_finalizations[i]->add_samples)
			analysis_finalizations[i]->add_samples(intake->states.items[i], intake);
	}
	return stamper_finish(&intake->stamper);
}

struct error *recording_read(int folder_fd, int fd, const int *module_fds, size_t module_fd_count,
			     struct profile *profile, struct recording *recording)
{
	// Asked first: a collector that ends during the reading may write more than is read.
	recording->live = trace_is_live(fd);
	scoped(intake) struct intake intake = {
		profile,
		{profile},
		{profile, &intake.timeline},
		.recording = recording,
		.module_fds = module_fds,
		.module_fd_count = module_fd_count,
		.stacks_in_order = RESERVED_STACKS,
	};
	scoped_vec VEC(const struct trace_layout *) layouts = {0};
	for_each_finalization(analysis) {
		vec_push(&intake.states, xcalloc(1, analysis->state_bytes));
		for (size_t i = 0; analysis->layouts && analysis->layouts[i]; i++)
			vec_push(&layouts, analysis->layouts[i]);
	}
	vec_push(&layouts, NULL);
	for (uint32_t stack = 0; stack < RESERVED_STACKS; stack++)
		vec_push(&intake.stacks, (struct pending_stack){.stack = stack});

	struct trace_health health;
	TRY(window_read(folder_fd, fd, layouts.items, take_record, &intake, &health));
	take_held_sample(&intake);
	samples_finish(mixed_samples(profile));
	timeline_finish(&intake.timeline, &health, recording->live);
	TRY(add_spans_and_samples(&intake));
	vec_for_each(renaming, &intake.renamings)
		renaming->since_ns = intake_time(&intake, renaming->since_ns);
	TRY(split_threads_by_name(profile, &intake.renamings));
	finish_origins(&intake);
	recording->trace_bytes = health.read_bytes;
	return NULL;
}
