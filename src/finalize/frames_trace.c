#include "finalize/frames.h"

#include "base/cleanup.h"
#include "base/sort.h"
#include "binary/symbols/demangle.h"
#include "finalize/timeline.h"
#include "store/result/sample_reader.h"

// A program chooses its JIT names, and each may cover every site.
enum { FREE_NAMED_SITES = 1 << 25, NAMED_SITES_OF_SYMBOL = 1024 };

// A symbol of the trace that covers sites.
struct covering_symbol {
	const struct trace_symbol *symbol;
	const struct code_site *sites;
	size_t site_count;
	uint32_t module;
};

// What a stack of the first reading has become, as of one change of names.
struct restack {
	uint32_t stack, era;
};

struct namer {
	struct code_builder *builder;
	VEC(struct covering_symbol) namings; // in time order
	size_t spare_sites;
	struct map scope_by_function;
	// For replaying the samples:
	VEC(uint32_t) current_scopes; // by frame of the first reading
	VEC(struct stack) stacks;
	VEC(struct restack) restacks;
	VEC(uint32_t) path;
	struct map frame_by_scope, stack_by_parts;
	uint32_t era;
};

static void namer_deinit(struct namer *namer)
{
	vec_deinit(&namer->namings);
	map_deinit(&namer->scope_by_function);
	vec_deinit(&namer->current_scopes);
	vec_deinit(&namer->stacks);
	vec_deinit(&namer->restacks);
	vec_deinit(&namer->path);
	map_deinit(&namer->frame_by_scope);
	map_deinit(&namer->stack_by_parts);
}

// JIT code of one name is one function, however often and in however many processes it is compiled.
// So is the kernel's in a job, whose hosts each have it at another address.
static uint32_t scope_of(struct namer *namer, const struct covering_symbol *naming)
{
	struct code_builder *builder = namer->builder;
	struct profile *profile = builder->profile;
	const struct trace_symbol *symbol = naming->symbol;
	struct source_function named = UNKNOWN_SOURCE_FUNCTION;
	demangle(symbol->name, strlen(symbol->name), &builder->keys, &named);
	if (profile->modules.items[naming->module].type == MODULE_DYNAMIC || profile->ranks.count)
		named.identity = named.full_name;
	uint32_t function =
		builder_function(builder, naming->module, FUNCTION_NAMED, &named, symbol->start);
	return vec_intern(&profile->scopes, &namer->scope_by_function, function,
			  (struct scope){NO_INDEX, SCOPE_FUNCTION, function, .start = symbol->start,
					 .vectorization = profile_text(profile, "")});
}

static void add_namings(struct namer *namer, const struct code_origin *origin, uint32_t module)
{
	vec_for_each(symbol, &origin->symbols) {
		if (!*symbol->name || !symbol->size ||
		    symbol->start + (symbol->size - 1) < symbol->start)
			continue;
		size_t first =
			symbol->start ? vec_count_at_most(&origin->sites, offset, symbol->start - 1)
				      : 0;
		size_t end = vec_count_at_most(&origin->sites, offset,
					       symbol->start + (symbol->size - 1));
		namer->spare_sites += NAMED_SITES_OF_SYMBOL;
		if (first == end)
			continue;
		if (end - first > namer->spare_sites) {
			note_partial(namer->builder->profile,
				     "names of JIT code overlap too much, so some were left out");
			continue;
		}
		namer->spare_sites -= end - first;
		vec_push(&namer->namings,
			 (struct covering_symbol){symbol, &origin->sites.items[first], end - first,
						  module});
		namer->builder->profile->modules.items[module].state = MODULE_NO_LINES;
	}
}

ORDER_BY(compare_namings, struct covering_symbol, symbol->since_ns)

// Gives each frame its earliest name. Returns whether any has a different one later.
static bool give_first_names(struct namer *namer)
{
	struct profile *profile = namer->builder->profile;
	bool reused = false;
	vec_for_each(naming, &namer->namings) {
		uint32_t scope = scope_of(namer, naming);
		for (size_t i = 0; i < naming->site_count; i++) {
			struct frame *frame = &profile->frames.items[naming->sites[i].frame];
			if (frame->scope == NO_INDEX)
				frame->scope = scope;
			reused |= frame->scope != scope;
		}
	}
	return reused;
}

static void rename_sites(struct namer *namer, const struct covering_symbol *naming)
{
	uint32_t scope = scope_of(namer, naming);
	bool changed = false;
	for (size_t i = 0; i < naming->site_count; i++) {
		uint32_t *current = &namer->current_scopes.items[naming->sites[i].frame];
		changed |= *current != scope;
		*current = scope;
	}
	namer->era += changed;
}

static uint32_t current_frame(struct namer *namer, uint32_t first)
{
	struct profile *profile = namer->builder->profile;
	struct frame frame = profile->frames.items[first];
	if (frame.scope == namer->current_scopes.items[first])
		return first;
	frame.scope = namer->current_scopes.items[first];
	return vec_intern(&profile->frames, &namer->frame_by_scope, map_pair(first, frame.scope),
			  frame);
}

// An era lasts until a name changes, so a stack is built at most once in each.
static uint32_t current_stack(struct namer *namer, uint32_t first)
{
	struct restack *restacks = namer->restacks.items;
	for (; first >= RESERVED_STACKS && restacks[first].era != namer->era;
	     first = namer->stacks.items[first].parent)
		vec_push(&namer->path, first);
	uint32_t stack = first < RESERVED_STACKS ? first : restacks[first].stack;
	while (namer->path.count) {
		first = namer->path.items[--namer->path.count];
		stack = profile_intern_stack(
			namer->builder->profile, &namer->stack_by_parts, stack,
			current_frame(namer, namer->stacks.items[first].frame));
		restacks[first] = (struct restack){stack, namer->era};
	}
	return stack;
}

// Builds the stacks anew, with the names that held at the time of each sample.
static struct error *replay_samples(struct namer *namer)
{
	struct profile *profile = namer->builder->profile;
	vec_for_each(frame, &profile->frames)
		vec_push(&namer->current_scopes, frame->scope);
	vec_for_each(stack, &profile->stacks)
		vec_push(&namer->stacks, *stack);
	vec_resize(&namer->restacks, namer->stacks.count);
	// Decoding checks the samples against the profile that they were written for.
	struct profile first_reading = *profile;
	scoped(sample_reader) struct sample_reader reader = {&first_reading};
	sample_reader_take(&reader, mixed_samples(profile));
	profile->stacks.count = RESERVED_STACKS;
	size_t next = 0;
	for (struct sample sample; sample_reader_next(&reader, &sample);) {
		while (next < namer->namings.count &&
		       namer->namings.items[next].symbol->since_ns <= sample.time_ns)
			rename_sites(namer, &namer->namings.items[next++]);
		sample.stack = current_stack(namer, sample.stack);
		samples_append(mixed_samples(profile), sample);
	}
	samples_finish(mixed_samples(profile));
	return take_pointer(&reader.failure);
}

static void name_the_rest(struct code_builder *builder, const struct code_origin *origin,
			  uint32_t module)
{
	struct profile *profile = builder->profile;
	uint32_t scope =
		module ? NO_INDEX
		       : profile->frames.items[profile->stacks.items[STACK_UNKNOWN].frame].scope;
	vec_for_each(site, &origin->sites) {
		if (profile->frames.items[site->frame].scope != NO_INDEX)
			continue;
		if (scope == NO_INDEX)
			scope = builder_add_module_scope(builder, module);
		profile->frames.items[site->frame].scope = scope;
	}
}

// The hosts of a job share one.
static uint32_t kernel_module(struct code_builder *builder, const struct code_origin *origin)
{
	const struct profile *profile = builder->profile;
	for (uint32_t i = 0; i < profile->modules.count && profile->ranks.count; i++) {
		const struct module *known = &profile->modules.items[i];
		if (known->type == MODULE_KERNEL && strcmp(known->path, origin->module.path) == 0)
			return i;
	}
	return builder_add_module(builder, origin);
}

struct error *frames_from_trace(struct code_builder *builder, const struct recording *recording)
{
	scoped(namer) struct namer namer = {builder, .spare_sites = FREE_NAMED_SITES, .era = 1};
	scoped_vec VEC(uint32_t) modules = {0}; // by origin
	uint32_t dynamic = 0;
	vec_for_each(origin, &recording->origins) {
		uint32_t type = origin->module.type, module = 0;
		if (type <= TRACE_MODULE_IMAGE || !origin->sites.count)
			module = NO_INDEX;
		else if (type == TRACE_MODULE_DYNAMIC)
			module = dynamic = dynamic ?: builder_add_module(builder, origin);
		else if (type == TRACE_MODULE_KERNEL)
			module = kernel_module(builder, origin);
		vec_push(&modules, module);
		if (module == NO_INDEX)
			continue;
		vec_for_each(site, &origin->sites)
			builder->profile->frames.items[site->frame] =
				(struct frame){NO_INDEX, .address = site->offset};
		add_namings(&namer, origin, module);
	}
	vec_sort_stable(&namer.namings, compare_namings);
	bool reused = give_first_names(&namer);
	for (size_t i = 0; i < modules.count; i++) {
		if (modules.items[i] != NO_INDEX)
			name_the_rest(builder, &recording->origins.items[i], modules.items[i]);
	}
	return reused ? replay_samples(&namer) : NULL;
}
