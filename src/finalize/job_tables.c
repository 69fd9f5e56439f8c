// Renumbers a part's tables into those of the job.
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "finalize/analysis.h"
#include "finalize/job_merge.h"
#include "store/result/sample_reader.h"

// Each holds a decoded chunk. Two passes then merge a thousand runs.
enum { MOST_OPEN_RUNS = 32 };

static void renumbering_deinit(struct renumbering *to)
{
	free(to->frames);
	free(to->stacks);
	free(to->span_names);
}

static uint32_t value_of(const struct renumbering *to, uint32_t value)
{
	return value ? to->label_values + value : 0;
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
	return vec_intern(&recording->origins, &merge->origin_by_identity,
			  intern_bytes(&merge->keys, key, sizeof(key)),
			  (struct code_origin){module, -1});
}

static void merge_origin(struct job_merge *merge, const struct job_part *part,
			 const struct code_origin *own, struct renumbering *to)
{
	uint32_t index = find_origin(merge, own->module);
	struct code_origin *origin = &merge->recording->origins.items[index];
	vec_for_each(site, &own->sites) {
		uint32_t frame =
			recording_frame_at(merge->recording, merge->profile, index, site->offset);
		merge->recording->sampled.items[frame] |= site->sampled;
		to->frames[site->frame] = frame;
	}
	vec_for_each(object, &own->statics)
		vec_push(&origin->statics,
			 (struct static_value){object->address, value_of(to, object->value)});
	// Each rank of a host brings the symbols of its kernel.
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

static void merge_stacks(struct job_merge *merge, const struct job_part *part,
			 struct renumbering *to)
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
			 (struct process){profile_text(profile, process->name), process->pid,
					  (uint32_t)profile->ranks.count});
	vec_for_each(thread, &own->threads)
		vec_push(&profile->threads, (struct thread){profile_text(profile, thread->name),
							    to->processes + thread->process,
							    thread->tid, thread->continues});
}

static void merge_spans(struct job_merge *merge, const struct job_part *part,
			struct renumbering *to)
{
	struct profile *profile = merge->profile;
	for (size_t i = 1; i < part->profile.span_names.count; i++) {
		const struct span_name *own = &part->profile.span_names.items[i];
		struct span_name name = {own->type, profile_text(profile, own->name),
					 profile_text(profile, own->domain),
					 to->frames[own->frame]};
		const uint64_t key[] = {name.type, (uintptr_t)name.name, (uintptr_t)name.domain,
					name.frame};
		to->span_names[i] = vec_intern(&profile->span_names, &merge->span_name_by_parts,
					       intern_bytes(&merge->keys, key, sizeof(key)), name);
	}
	vec_for_each(own, &part->profile.spans) {
		struct span span = *own;
		span.begin_ns += part->delay_ns;
		span.name = to->span_names[span.name];
		span.thread += to->threads;
		vec_push(&profile->spans, span);
	}
}

static void merge_labels(struct profile *profile, const struct profile *own, struct renumbering *to)
{
	vec_for_each(label, &own->labels) {
		if (!profile_label(profile, label->key))
			profile_add_label(profile, label);
	}
	for (size_t i = 1; i < own->label_values.count; i++) {
		struct label_value value = own->label_values.items[i];
		value.label =
			(uint32_t)(profile_label(profile, own->labels.items[value.label].key) -
				   profile->labels.items);
		value.name = profile_text(profile, value.name);
		value.type_name = profile_text(profile, value.type_name);
		value.frame = to->frames[value.frame];
		vec_push(&profile->label_values, value);
	}
}

// By its measure, since an event may have the name of any other stream.
static uint32_t merge_stream(struct profile *profile, const struct stream *own)
{
	for (uint32_t i = 0; i < profile->streams.count; i++) {
		if (names_equal(profile->streams.items[i].sum, own->sum))
			return i;
	}
	return profile->streams.count < MOST_STREAMS ? profile_add_stream(profile, own) : NO_INDEX;
}

static struct error *merge_samples(struct job_merge *merge, const struct job_part *part,
				   const struct renumbering *to)
{
	vec_push(&merge->runs, (struct sample_table){0});
	struct sample_table *run = &vec_last(&merge->runs);
	scoped(sample_reader) struct sample_reader reader = {&part->profile};
	sample_reader_add(&reader, mixed_samples(&part->profile), 0);
	for (struct sample sample; sample_reader_next(&reader, &sample);) {
		sample.time_ns += part->delay_ns;
		sample.stack = to->stacks[sample.stack];
		sample.thread += to->threads;
		sample.task = to->span_names[sample.task];
		sample.region = to->span_names[sample.region];
		sample.frame += sample.frame ? to->spans : 0;
		for (size_t i = 0; i < LABELS_OF_SAMPLE; i++)
			sample.labels[i] = value_of(to, sample.labels[i]);
		if ((sample.stream = to->streams[sample.stream]) != NO_INDEX)
			samples_append(run, sample);
	}
	samples_finish(run);
	return take_pointer(&reader.failure);
}

struct error *merge_tables(struct job_merge *merge, const struct job_part *part)
{
	const struct profile *profile = merge->profile, *own = &part->profile;
	scoped(renumbering) struct renumbering to = {
		.frames = xcalloc(own->frames.count, sizeof(uint32_t)),
		.stacks = xcalloc(own->stacks.count, sizeof(uint32_t)),
		.span_names = xcalloc(own->span_names.count, sizeof(uint32_t)),
		.processes = (uint32_t)profile->processes.count,
		.threads = (uint32_t)profile->threads.count,
		.spans = (uint32_t)profile->spans.count,
		.label_values = (uint32_t)profile->label_values.count - 1,
	};
	merge_stacks(merge, part, &to);
	merge_threads(merge, own, &to);
	merge_spans(merge, part, &to);
	merge_labels(merge->profile, own, &to);
	for (size_t i = 0; i < own->streams.count; i++)
		to.streams[i] = merge_stream(merge->profile, &own->streams.items[i]);
	for_each_finalization(analysis) {
		if (analysis->merge)
			analysis->merge(merge->profile, own, &to);
	}
	return merge_samples(merge, part, &to);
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

// Uses up the runs. A sample's frame `n` becomes `frame_numbers[n]`, unless that is NULL.
static struct error *merge_runs(const struct profile *profile, struct sample_table *runs,
				size_t count, const uint32_t *frame_numbers,
				struct sample_table *merged)
{
	scoped(sample_reader) struct sample_reader reader = {profile};
	for (size_t i = 0; i < count; i++)
		sample_reader_take(&reader, &runs[i]);
	for (struct sample sample; sample_reader_next(&reader, &sample);) {
		sample.frame = frame_numbers ? frame_numbers[sample.frame] : sample.frame;
		samples_append(merged, sample);
	}
	samples_finish(merged);
	return take_pointer(&reader.failure);
}

struct error *finish_tables(struct job_merge *merge)
{
	recording_sort_sites(merge->recording, merge->profile);
	scoped_free uint32_t *frame_numbers = sort_spans(merge->profile);
	struct sample_table *runs = merge->runs.items;
	while (merge->runs.count > MOST_OPEN_RUNS) {
		size_t count = merge->runs.count, kept = 0;
		// Each merged run takes the place of one that is used up.
		for (size_t first = 0; first < count; first += MOST_OPEN_RUNS)
			TRY(merge_runs(merge->profile, &runs[first],
				       MIN(count - first, (size_t)MOST_OPEN_RUNS), NULL,
				       &runs[kept++]));
		merge->runs.count = kept;
	}
	return merge_runs(merge->profile, runs, merge->runs.count, frame_numbers,
			  mixed_samples(merge->profile));
}
