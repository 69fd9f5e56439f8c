#include "finalize/frames.h"

#include "base/cleanup.h"

// Maps the indexes of one module of the earlier profile to those of the new one.
struct module_copy {
	struct code_builder *builder;
	const struct profile *earlier;
	struct map functions, scopes;
};

static void module_copy_deinit(struct module_copy *copy)
{
	map_deinit(&copy->functions);
	map_deinit(&copy->scopes);
}

static uint32_t copy_file(struct module_copy *copy, uint32_t file)
{
	return builder_source_file(copy->builder, copy->earlier->source_files.items[file].path);
}

static void copy_functions(struct module_copy *copy, uint32_t from_module, uint32_t module)
{
	struct profile *profile = copy->builder->profile;
	for (size_t i = 0; i < copy->earlier->functions.count; i++) {
		struct function function = copy->earlier->functions.items[i];
		if (function.module != from_module)
			continue;
		function.name = profile_text(profile, function.name);
		function.full_name = profile_text(profile, function.full_name);
		function.module = module;
		function.source_file = copy_file(copy, function.source_file);
		map_put(&copy->functions, i, (uint32_t)vec_push(&profile->functions, function));
	}
}

static void copy_scopes(struct module_copy *copy)
{
	for (size_t i = 0; i < copy->earlier->scopes.count; i++) {
		struct scope scope = copy->earlier->scopes.items[i];
		scope.function = map_get(&copy->functions, scope.function);
		scope.parent = map_get(&copy->scopes, scope.parent);
		if (scope.function == MAP_NONE ||
		    (scope.parent == MAP_NONE && scope.type != SCOPE_FUNCTION))
			continue;
		scope.source_file = copy_file(copy, scope.source_file);
		map_put(&copy->scopes, i, builder_add_scope(copy->builder, scope));
	}
}

static void copy_code(struct module_copy *copy)
{
	scoped(code_listing) struct code_listing listing = {0};
	vec_for_each(range, &copy->earlier->code_ranges) {
		uint32_t function = map_get(&copy->functions, range->function);
		if (function == MAP_NONE)
			continue;
		scoped_error struct error *unreadable =
			profile_read_code(copy->earlier, range, &listing);
		if (unreadable)
			continue;
		vec_for_each(line, &listing.lines)
			line->source_file = copy_file(copy, line->source_file);
		builder_keep_code(copy->builder, function, range->start, &listing);
	}
	vec_for_each(omitted, &copy->earlier->omitted_code) {
		uint32_t function = map_get(&copy->functions, omitted->function);
		if (function != MAP_NONE)
			vec_push(&copy->builder->profile->omitted_code,
				 (struct omitted_code){function, omitted->bytes});
	}
}

// The files may come back.
static void copy_module_file(struct profile *profile, uint32_t module,
			     const struct module_file *noted)
{
	if (noted)
		vec_push(&profile->module_files,
			 (struct module_file){module, profile_text(profile, noted->path),
					      profile_text(profile, noted->debug_path),
					      noted->bytes, noted->modified_ns});
}

void frames_from_earlier(struct code_builder *builder, uint32_t module,
			 const struct code_origin *origin, const struct profile *earlier,
			 uint32_t earlier_module)
{
	struct profile *profile = builder->profile;
	profile->modules.items[module].state = earlier->modules.items[earlier_module].state;
	profile->modules.items[module].machine = earlier->modules.items[earlier_module].machine;
	scoped(module_copy) struct module_copy copy = {builder, earlier};
	copy_functions(&copy, earlier_module, module);
	copy_scopes(&copy);
	copy_code(&copy);
	copy_module_file(profile, module, profile_module_file(earlier, earlier_module));

	scoped(map) struct map frame_by_offset = {0};
	for (uint32_t i = 0; i < earlier->frames.count; i++) {
		if (map_get(&copy.scopes, earlier->frames.items[i].scope) != MAP_NONE)
			map_intern(&frame_by_offset, earlier->frames.items[i].offset, i);
	}
	uint32_t stray_scope = NO_INDEX;
	vec_for_each(site, &origin->sites) {
		struct frame *frame = &profile->frames.items[site->frame];
		uint32_t known = map_get(&frame_by_offset, site->offset);
		if (known == MAP_NONE) {
			if (stray_scope == NO_INDEX)
				stray_scope = builder_add_module_scope(builder, module);
			*frame = (struct frame){stray_scope, .address = site->offset,
						.offset = site->offset};
			continue;
		}
		*frame = earlier->frames.items[known];
		frame->scope = map_get(&copy.scopes, frame->scope);
		frame->source_file = copy_file(&copy, frame->source_file);
	}
}
