#include "finalize/frames.h"

#include "base/cleanup.h"

// Builds the scopes of one routine.
struct nest {
	struct code_builder *builder;
	uint32_t module;
	const struct routine_study *study;
	uint32_t top;
	struct map scope_by_place; // by parent scope and call or loop
	VEC(uint32_t) functions;   // by call; 0 until it is needed
	VEC(uint32_t) calls;	   // around one site, by depth
	VEC(uint32_t) loops;	   // around one site, the innermost first
};

static void nest_deinit(struct nest *nest)
{
	map_deinit(&nest->scope_by_place);
	vec_deinit(&nest->functions);
	vec_deinit(&nest->calls);
	vec_deinit(&nest->loops);
}

static uint32_t function_of_call(struct nest *nest, uint32_t call)
{
	uint32_t *function = &nest->functions.items[call];
	if (!*function)
		*function = builder_function(nest->builder, nest->module, FUNCTION_NAMED,
					     &nest->study->routine->calls.items[call].callee, 0);
	return *function;
}

static void add_top_scope(struct nest *nest)
{
	const struct routine *routine = nest->study->routine;
	const struct source_function *own = &routine->calls.items[0].callee;
	struct profile *profile = nest->builder->profile;
	uint32_t index = builder_function(nest->builder, nest->module,
					  routine->named ? FUNCTION_NAMED : FUNCTION_UNNAMED, own,
					  routine->entry);
	// It may be known already from an inlined or specialized copy, and by a name from DWARF.
	struct function *function = &profile->functions.items[index];
	if (!function->start || !routine->is_copy) {
		function->name = profile_text(profile, own->name);
		function->full_name = profile_text(profile, own->full_name);
		function->start = routine->entry;
	}
	vec_resize(&nest->functions, routine->calls.count);
	nest->functions.items[0] = index;
	nest->top = builder_add_scope(nest->builder, (struct scope){NO_INDEX, SCOPE_FUNCTION, index,
								    .start = routine->entry,
								    .is_part = routine->is_part});
}

static struct scope inlined_scope(struct nest *nest, uint32_t call)
{
	const struct routine_call *inlined = &nest->study->routine->calls.items[call];
	return (struct scope){.type = SCOPE_INLINED,
			      .function = function_of_call(nest, call),
			      .source_file = builder_source_file(nest->builder, inlined->file),
			      .line = inlined->line};
}

static struct scope loop_scope(struct nest *nest, uint32_t index)
{
	struct code_loop loop = nest->study->loops.items[index];
	const struct routine_call *calls = nest->study->routine->calls.items;
	// A call that holds no site has no name, so its loop is shown where the call stands.
	for (; loop.call && !*calls[loop.call].callee.name; loop.call = calls[loop.call].parent) {
		loop.file = calls[loop.call].file;
		loop.line = calls[loop.call].line;
	}
	return (struct scope){.type = SCOPE_LOOP,
			      .function = function_of_call(nest, loop.call),
			      .source_file = builder_source_file(nest->builder, loop.file ?: ""),
			      .line = loop.line,
			      .start = loop.header,
			      .vectorization = loop.vectorization};
}

static uint32_t enter_scope(struct nest *nest, uint32_t parent, bool is_loop, uint32_t index)
{
	uint32_t fresh = (uint32_t)nest->builder->profile->scopes.count;
	uint32_t known =
		map_intern(&nest->scope_by_place, map_pair(parent, 2 * index + is_loop), fresh);
	if (known != fresh)
		return known;
	struct scope scope = is_loop ? loop_scope(nest, index) : inlined_scope(nest, index);
	scope.parent = parent;
	return builder_add_scope(nest->builder, scope);
}

// The depth of the deepest call that holds both the site and the loop's statement.
static uint32_t shared_depth(const struct nest *nest, uint32_t loop)
{
	const struct routine_call *calls = nest->study->routine->calls.items;
	uint32_t call = nest->study->loops.items[loop].call;
	while (calls[call].depth >= nest->calls.count ||
	       nest->calls.items[calls[call].depth] != call)
		call = calls[call].parent;
	return calls[call].depth;
}

// The chain of inlined calls, with each loop just inside the call that holds its statement.
static uint32_t scope_at(struct nest *nest, uint64_t address, uint32_t loop)
{
	const struct routine *routine = nest->study->routine;
	uint32_t call = routine_call_at(routine, address);
	vec_resize(&nest->calls, routine->calls.items[call].depth + 1);
	for (size_t depth = nest->calls.count; depth--; call = routine->calls.items[call].parent)
		nest->calls.items[depth] = call;
	for (; loop != NO_INDEX; loop = nest->study->loops.items[loop].parent)
		vec_push(&nest->loops, loop);

	uint32_t scope = nest->top;
	for (uint32_t depth = 0; depth < nest->calls.count; depth++) {
		if (depth)
			scope = enter_scope(nest, scope, false, nest->calls.items[depth]);
		while (nest->loops.count && shared_depth(nest, vec_last(&nest->loops)) <= depth)
			scope = enter_scope(nest, scope, true,
					    nest->loops.items[--nest->loops.count]);
	}
	return scope;
}

static void add_routine(struct code_builder *builder, uint32_t module,
			const struct routine_study *study)
{
	scoped(nest) struct nest nest = {builder, module, study};
	add_top_scope(&nest);
	for (size_t i = 0; i < study->sites.count; i++) {
		const struct code_site *site = study->sites.items[i];
		const struct code_place *place = &study->places.items[i];
		uint64_t address = 0;
		binary_address_of(study->file->binary, site->offset, &address);
		const struct routine_line *line = routine_line_at(study->routine, address);
		// Of the lines at the entry of a region's body, the first is that of its pragma.
		bool is_body = site->is_region && address == study->routine->entry;
		while (is_body && line->address == address && line != study->routine->lines.items &&
		       line[-1].address == address)
			line--;
		builder->profile->frames.items[site->frame] = (struct frame){
			.scope = is_body ? nest.top : scope_at(&nest, address, place->loop),
			.source_file = builder_source_file(builder, line->file),
			.line = line->line,
			.address = place->address,
			.block = place->block,
			.offset = site->offset,
		};
	}
}

void frames_from_study(struct code_builder *builder, uint32_t module, const struct file_study *file)
{
	builder->profile->modules.items[module].state = file->state;
	vec_for_each(study, &file->studied)
		add_routine(builder, module, study);
	uint32_t scope = file->strays.count ? builder_add_module_scope(builder, module) : 0;
	vec_for_each(site, &file->strays)
		builder->profile->frames.items[(*site)->frame] = (struct frame){
			scope, .address = (*site)->offset, .offset = (*site)->offset};
}
