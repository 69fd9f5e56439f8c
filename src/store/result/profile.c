#include "store/result/profile.h"

#include "base/macros.h"
#include "base/text.h"

#include <assert.h>
#include <xxhash.h>

static const char *const placeholder_names[RESERVED_STACKS] = {
	[STACK_TRUNCATED] = "[Truncated stack]",
	[STACK_UNKNOWN] = "[Unknown]",
	[STACK_KERNEL_NOT_SAMPLED] = "[Kernel, not sampled]",
	[STACK_SHORT_NOT_SAMPLED] = "[Short threads, not sampled]",
	[STACK_LOST_NOT_SAMPLED] = "[Lost samples, not sampled]",
	[STACK_WAIT_UNSEEN] = "[Wait without a stack]",
	[STACK_PREEMPTED] = "[Preempted]",
	[STACK_UNTIMED_NOT_SAMPLED] = "[No timer, not sampled]",
};

static uint32_t add_placeholder_frame(struct profile *profile, const char *name)
{
	name = profile_text(profile, name);
	struct function function = {name, name, .type = FUNCTION_PLACEHOLDER};
	struct scope scope = {.parent = NO_INDEX,
			      .function = (uint32_t)vec_push(&profile->functions, function),
			      .vectorization = profile_text(profile, "")};
	struct frame frame = {.scope = (uint32_t)vec_push(&profile->scopes, scope)};
	return (uint32_t)vec_push(&profile->frames, frame);
}

void profile_add_defaults(struct profile *profile)
{
	const char *none = profile_text(profile, "");
	if (!profile->span_names.count)
		vec_push(&profile->span_names, (struct span_name){.name = none, .domain = none});
	if (!profile->label_values.count)
		vec_push(&profile->label_values, (struct label_value){0, none, none});
	if (!profile->streams.count)
		profile_add_stream(profile, &(struct stream){"cpu", "", "CPU Time", "CPU Time",
							     .timing = TIMING_ENDS});
}

void profile_init(struct profile *profile)
{
	*profile = (struct profile){0};
	const char *none = profile_text(profile, "");
	vec_push(&profile->source_files, (struct source_file){none});
	vec_push(&profile->modules, (struct module){profile_text(profile, "[Unknown]"), none, none,
						    none, MODULE_NONE});
	profile_add_defaults(profile);
	vec_push(&profile->stacks, (struct stack){NO_INDEX, NO_INDEX});
	for (size_t stack = STACK_ROOT + 1; stack < RESERVED_STACKS; stack++) {
		const char *name = placeholder_names[stack];
		uint32_t frame = name ? add_placeholder_frame(profile, name)
				      : profile->stacks.items[STACK_UNKNOWN].frame;
		vec_push(&profile->stacks, (struct stack){STACK_ROOT, frame});
	}
}

void profile_deinit(struct profile *profile)
{
	intern_pool_deinit(&profile->strings);
	vec_deinit(&profile->info);
	vec_deinit(&profile->modules);
	vec_deinit(&profile->source_files);
	vec_deinit(&profile->functions);
	vec_deinit(&profile->scopes);
	vec_deinit(&profile->frames);
	vec_deinit(&profile->stacks);
	vec_deinit(&profile->ranks);
	vec_deinit(&profile->processes);
	vec_deinit(&profile->threads);
	vec_deinit(&profile->intervals);
	vec_deinit(&profile->span_names);
	vec_deinit(&profile->spans);
	vec_deinit(&profile->call_counts);
	vec_deinit(&profile->concurrency);
	vec_for_each(stream, &profile->streams)
		sample_table_deinit(&stream->samples);
	vec_deinit(&profile->streams);
	vec_deinit(&profile->labels);
	vec_deinit(&profile->label_values);
	vec_deinit(&profile->events);
	vec_deinit(&profile->code_ranges);
	vec_for_each(chunk, &profile->code_chunks)
		buffer_deinit(&chunk->packed);
	vec_deinit(&profile->code_chunks);
	vec_deinit(&profile->omitted_code);
	vec_deinit(&profile->module_files);
	*profile = (struct profile){0};
}

static struct info_entry *find_info(const struct profile *profile, const char *key)
{
	vec_for_each(entry, &profile->info) {
		if (strcmp(entry->key, key) == 0)
			return entry;
	}
	return NULL;
}

const char *profile_info(const struct profile *profile, const char *key)
{
	const struct info_entry *entry = find_info(profile, key);
	return entry ? entry->value : NULL;
}

uint64_t info_number(const struct profile *profile, const char *key)
{
	const char *text = profile_info(profile, key);
	uint64_t number;
	return text && parse_unsigned(text, &number) ? number : 0;
}

uint32_t usable_cpus(const struct profile *profile)
{
	return (uint32_t)(info_number(profile, INFO_USABLE_CPUS)
				  ?: info_number(profile, INFO_CPU_COUNT))
		       ?: 1;
}

void profile_set_info(struct profile *profile, const char *key, const char *value)
{
	struct info_entry fresh = {profile_text(profile, key), profile_text(profile, value)};
	struct info_entry *known = find_info(profile, key);
	if (known)
		*known = fresh;
	else
		vec_push(&profile->info, fresh);
}

const struct stream *profile_stream(const struct profile *profile, const char *name)
{
	vec_for_each(stream, &profile->streams) {
		if (strcmp(stream->name, name) == 0)
			return stream;
	}
	return NULL;
}

const struct label *profile_label(const struct profile *profile, const char *key)
{
	vec_for_each(label, &profile->labels) {
		if (strcmp(label->key, key) == 0)
			return label;
	}
	return NULL;
}

const char *profile_text(struct profile *profile, const char *text)
{
	return intern_string(&profile->strings, text ?: "");
}

uint32_t profile_add_stream(struct profile *profile, const struct stream *declared)
{
	assert(profile->streams.count < MOST_STREAMS);
	assert(declared->timing == TIMING_INSTANT || declared->unit == UNIT_NANOSECONDS);
	assert(!declared->beside || !*declared->beside ||
	       profile_stream(profile, declared->beside));
	struct stream own = *declared;
	const char **texts[] = {&own.name,  &own.beside, &own.sum,
				&own.brief, &own.count,	 &own.label};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = profile_text(profile, *texts[i]);
	own.samples = (struct sample_table){0};
	return (uint32_t)vec_push(&profile->streams, own);
}

uint32_t profile_add_label(struct profile *profile, const struct label *declared)
{
	assert(profile->labels.count < MOST_LABELS);
	struct label own = *declared;
	const char **texts[] = {&own.key, &own.header, &own.type_header, &own.none, &own.ranked_by};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = profile_text(profile, *texts[i]);
	return (uint32_t)vec_push(&profile->labels, own);
}

uint64_t source_content_hash(const void *content, size_t size)
{
	return XXH3_64bits(content, size) | 1;
}

uint32_t profile_intern_stack(struct profile *profile, struct map *by_parts, uint32_t parent,
			      uint32_t frame)
{
	return vec_intern(&profile->stacks, by_parts, map_pair(parent, frame),
			  (struct stack){parent, frame});
}

uint64_t profile_count_samples(const struct profile *profile)
{
	uint64_t count = 0;
	vec_for_each(stream, &profile->streams) {
		vec_for_each(chunk, &stream->samples.chunks)
			count += chunk->rows;
	}
	return count;
}
