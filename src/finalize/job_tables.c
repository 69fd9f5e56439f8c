// Renumbers a part's tables into those of the job.
#include "base/cleanup.h"
#include "base/macros.h"
#include "finalize/job_merge.h"
#include "store/result/events.h"

// For each index of the part, that of the job.
struct renumbering {
	uint32_t *frames, *stacks, *span_names, *events;
	uint32_t processes, threads, spans, objects; // these are only added to it
};

static void renumbering_deinit(struct renumbering *to)
{
	free(to->frames);
	free(to->stacks);
	free(to->span_names);
	free(to->events);
}

static const char *kept(struct job_merge *merge, const char *text)
{
	return intern_string(&merge->profile->strings, text);
}

static uint32_t object_of(const struct renumbering *to, uint32_t object)
{
	return object ? to->objects + object : 0;
}

// Each host puts its kernel elsewhere, and each rank its JIT code.
static uint32_t find_origin(struct job_merge *merge, struct trace_module module)
{
	struct recording *recording = merge->recording;
	const struct profile *profile = merge->profile;
	if (module.type == TRACE_MODULE_UNKNOWN)
		return 0;
	const uint64_t key[] = {
		recording_keep_module(recording, &module),
		module.type == TRACE_MODULE_KERNEL ? (uintptr_t)vec_last(&profile->ranks).host : 0,
		module.type == TRACE_MODULE_DYNAMIC ? profile->ranks.count : 0,
	};
	uint32_t index =
		map_intern(&merge->origin_by_identity, intern_bytes(&merge->keys, key, sizeof(key)),
			   (uint32_t)recording->origins.count);
	if (index == recording->origins.count)
		vec_push(&recording->origins, (struct origin){module, -1});
	return index;
}

static uint32_t merge_site(struct job_merge *merge, struct origin *origin, const struct site *own)
{
	struct profile *profile = merge->profile;
	uint32_t frame =
		map_intern(&origin->frame_by_offset, own->offset, (uint32_t)profile->frames.count);
	if (frame == profile->frames.count) {
		vec_push(&profile->frames, (struct frame){.offset = own->offset});
		vec_resize(&merge->site_of_frame, profile->frames.count);
		merge->site_of_frame.items[frame] =
			(uint32_t)vec_push(&origin->sites, (struct site){own->offset, frame});
	}
	struct site *site = &origin->sites.items[merge->site_of_frame.items[frame]];
	site->sampled |= own->sampled;
	site->is_region |= own->is_region;
	return frame;
}

static void merge_origin(struct job_merge *merge, const struct part *part, const struct origin *own,
			 struct renumbering *to)
{
	uint32_t index = find_origin(merge, own->module);
	struct origin *origin = &merge->recording->origins.items[index];
	vec_for_each(site, &own->sites)
		to->frames[site->frame] = merge_site(merge, origin, site);
	vec_for_each(object, &own->statics)
		vec_push(&origin->statics,
			 (struct static_object){object->address, object_of(to, object->object)});
	vec_for_each(symbol, &own->symbols) {
		uint32_t known = (uint32_t)merge->known_symbols.count;
		if (own->module.type == TRACE_MODULE_KERNEL &&
		    map_intern(&merge->known_symbols, hash_u64(symbol->start) + index, known) !=
			    known)
			continue;
		vec_push(&origin->symbols, *symbol);
		vec_last(&origin->symbols).since_ns += part->delay_ns;
		vec_last(&origin->symbols).name =
			intern_string(&merge->recording->strings, symbol->name);
	}
}

static void merge_stacks(struct job_merge *merge, const struct part *part, struct renumbering *to)
{
	const struct profile *own = &part->profile;
	// The frames that lie in no origin are the placeholders, which all profiles number alike.
	for (uint32_t frame = 0; frame < own->frames.count; frame++)
		to->frames[frame] = frame;
	vec_for_each(origin, &part->recording.origins) {
		if (origin->sites.count || origin->statics.count)
			merge_origin(merge, part, origin, to);
	}
	for (uint32_t index = 0; index < own->stacks.count; index++) {
		struct stack stack = own->stacks.items[index];
		to->stacks[index] =
			index < RESERVED_STACKS
				? index
				: profile_intern_stack(merge->profile, &merge->stack_by_parts,
						       to->stacks[stack.parent],
						       to->frames[stack.frame]);
	}
}

static void merge_threads(struct job_merge *merge, const struct profile *own,
			  const struct renumbering *to)
{
	struct profile *profile = merge->profile;
	vec_for_each(process, &own->processes)
		vec_push(&profile->processes,
			 (struct process){kept(merge, process->name), process->pid,
					  (uint32_t)profile->ranks.count});
	vec_for_each(thread, &own->threads)
		vec_push(&profile->threads,
			 (struct thread){kept(merge, thread->name), to->processes + thread->process,
					 thread->tid, thread->continues});
	for (size_t i = 1; i < own->sync_objects.count; i++) {
		struct sync_object object = own->sync_objects.items[i];
		object.name = kept(merge, object.name);
		object.frame = to->frames[object.frame];
		vec_push(&profile->sync_objects, object);
	}
	vec_for_each(calls, &own->call_counts)
		vec_push(&profile->call_counts,
			 (struct call_count){to->processes + calls->process,
					     to->frames[calls->frame], calls->count,
					     kept(merge, calls->why_not)});
}

static void merge_spans(struct job_merge *merge, const struct part *part, struct renumbering *to)
{
	struct profile *profile = merge->profile;
	for (size_t i = 1; i < part->profile.span_names.count; i++) {
		const struct span_name *own = &part->profile.span_names.items[i];
		struct span_name name = {own->type, kept(merge, own->name),
					 kept(merge, own->domain), to->frames[own->frame]};
		const uint64_t key[] = {name.type, (uintptr_t)name.name, (uintptr_t)name.domain,
					name.frame};
		to->span_names[i] = map_intern(&merge->span_name_by_parts,
					       intern_bytes(&merge->keys, key, sizeof(key)),
					       (uint32_t)profile->span_names.count);
		if (to->span_names[i] == profile->span_names.count)
			vec_push(&profile->span_names, name);
	}
	vec_for_each(own, &part->profile.spans) {
		struct span span = *own;
		span.begin_ns += part->delay_ns;
		span.name = to->span_names[span.name];
		span.thread += to->threads;
		vec_push(&profile->spans, span);
	}
}

static void merge_events(struct job_merge *merge, const struct profile *own, struct renumbering *to)
{
	struct profile *profile = merge->profile;
	for (size_t i = 0; i < own->events.count; i++) {
		struct event event = own->events.items[i];
		const struct event *known = profile_event(profile, event.name);
		event.name = kept(merge, event.name);
		if (!known) {
			if (profile->events.count < MOST_EVENTS)
				to->events[i + 1] = 1 + (uint32_t)vec_push(&profile->events, event);
			continue;
		}
		to->events[i + 1] = 1 + (uint32_t)(known - profile->events.items);
		struct event *sum = &profile->events.items[to->events[i + 1] - 1];
		sum->flags &= event.flags | ~(uint32_t)EVENT_HAS_COUNT;
		sum->count += event.count;
		sum->sample_count += event.sample_count;
		sum->enabled_ns += event.enabled_ns;
		sum->running_ns += event.running_ns;
	}
}

static struct error *merge_samples(struct job_merge *merge, const struct part *part,
				   const struct renumbering *to)
{
	scoped_free struct sample_rows *rows = xmalloc(sizeof(*rows));
	vec_push(&merge->runs, (struct sample_table){0});
	struct sample_table *run = &vec_last(&merge->runs);
	for (size_t chunk = 0; chunk < part->profile.samples.chunks.count; chunk++) {
		TRY(profile_decode_samples(&part->profile, chunk, ~0U, rows));
		for (size_t row = 0; row < rows->count; row++) {
			struct sample sample = sample_at(rows, row);
			sample.time_ns += part->delay_ns;
			sample.stack = to->stacks[sample.stack];
			sample.thread += to->threads;
			sample.task = to->span_names[sample.task];
			sample.region = to->span_names[sample.region];
			sample.frame += sample.frame ? to->spans : 0;
			sample.object = object_of(to, sample.object);
			if (!sample.event || (sample.event = to->events[sample.event]))
				samples_append(run, sample);
		}
	}
	sample_run_close(run);
	return NULL;
}

struct error *merge_tables(struct job_merge *merge, const struct part *part)
{
	const struct profile *profile = merge->profile, *own = &part->profile;
	scoped(renumbering) struct renumbering to = {
		.frames = xcalloc(own->frames.count, sizeof(uint32_t)),
		.stacks = xcalloc(own->stacks.count, sizeof(uint32_t)),
		.span_names = xcalloc(own->span_names.count, sizeof(uint32_t)),
		.events = xcalloc(own->events.count + 1, sizeof(uint32_t)),
		.processes = (uint32_t)profile->processes.count,
		.threads = (uint32_t)profile->threads.count,
		.spans = (uint32_t)profile->spans.count,
		.objects = (uint32_t)profile->sync_objects.count - 1,
	};
	merge_stacks(merge, part, &to);
	merge_threads(merge, own, &to);
	merge_spans(merge, part, &to);
	merge_events(merge, own, &to);
	return merge_samples(merge, part, &to);
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;
	return COMPARE(a->offset, b->offset);
}

static int compare_span_indexes(const void *left, const void *right, void *context)
{
	const struct span *spans = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(spans[a].begin_ns, spans[b].begin_ns) ?: COMPARE(a, b);
}

// Returns 1 + the new index of a span by 1 + its old one, as samples name their frames.
static uint32_t *sort_spans(struct profile *profile)
{
	size_t count = profile->spans.count;
	uint32_t *numbers = xcalloc(count + 1, sizeof(*numbers));
	scoped_free uint32_t *order = xcalloc(count + 1, sizeof(*order));
	scoped_free struct span *unsorted = take_pointer(&profile->spans.items);
	vec_deinit(&profile->spans);
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_span_indexes, unsorted);
	vec_reserve(&profile->spans, count);
	for (size_t i = 0; i < count; i++)
		numbers[order[i] + 1] = 1 + (uint32_t)vec_push(&profile->spans, unsorted[order[i]]);
	return numbers;
}

struct error *finish_tables(struct job_merge *merge)
{
	vec_for_each(origin, &merge->recording->origins)
		vec_sort(&origin->sites, compare_sites);
	scoped_free uint32_t *frame_numbers = sort_spans(merge->profile);
	return sample_runs_merge(&merge->runs, frame_numbers, merge->profile);
}
