#include "query/view.h"

#include "base/cleanup.h"
#include "query/catalog.h"

#include <inttypes.h>

static const struct function outside_any_loop = {"[Outside any loop]", "[Outside any loop]",
						 .type = FUNCTION_PLACEHOLDER};

static uint64_t name_in_module(const struct function *function)
{
	return hash_u64((uintptr_t)function->name) + function->module;
}

void view_init(struct view *view, const struct catalog *catalog, struct view_modes modes)
{
	const struct profile *profile = catalog->profile;
	*view = (struct view){catalog, profile, modes};
	scoped(map) struct map first_of_name = {0};
	for (uint32_t i = 0; modes.spell_overloads && i < profile->functions.count; i++) {
		uint64_t name = name_in_module(&profile->functions.items[i]);
		if (map_intern(&first_of_name, name, i) != i)
			map_put(&view->overloaded_names, name, i);
	}
}

void view_deinit(struct view *view)
{
	map_deinit(&view->overloaded_names);
	map_deinit(&view->namesakes.last_function);
	vec_deinit(&view->namesakes.earlier_function);
	map_deinit(&view->namesakes.is_file_name_shared);
	vec_deinit(&view->calls);
	map_deinit(&view->calls_by_key);
	vec_deinit(&view->call_group_of_process);
	intern_pool_deinit(&view->strings);
}

const char *view_printf(struct view *view, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	scoped_free char *text = xvasprintf(format, args);
	va_end(args);
	return intern_string(&view->strings, text);
}

struct site site_of_frame(const struct profile *profile, uint32_t frame)
{
	const struct frame *known = &profile->frames.items[frame];
	return (struct site){frame, known->scope, known->source_file, known->line};
}

bool site_step_out(const struct profile *profile, struct site *site)
{
	const struct scope *scope = &profile->scopes.items[site->scope];
	if (scope->parent == NO_INDEX)
		return false;
	if (scope->type == SCOPE_INLINED) {
		site->source_file = scope->source_file;
		site->line = scope->line;
	}
	site->scope = scope->parent;
	return true;
}

struct site site_outermost(const struct profile *profile, struct site site)
{
	while (site.scope != NO_INDEX && site_step_out(profile, &site))
		continue;
	return site;
}

bool site_is_shown(const struct view *view, struct site site)
{
	uint32_t type = view->profile->scopes.items[site.scope].type;
	if (type == SCOPE_LOOP)
		return view->modes.loops != LOOPS_HIDDEN;
	if (view->modes.loops == LOOPS_ONLY)
		return site_is_placeholder(view->profile, site);
	return type != SCOPE_INLINED || !view->modes.hide_inlined;
}

const struct function *site_function(const struct profile *profile, struct site site)
{
	if (site.scope == NO_INDEX)
		return &outside_any_loop;
	return &profile->functions.items[profile->scopes.items[site.scope].function];
}

const struct module *site_module(const struct profile *profile, struct site site)
{
	return &profile->modules.items[site_function(profile, site)->module];
}

const struct scope *site_loop(const struct profile *profile, struct site site)
{
	if (site.scope == NO_INDEX || profile->scopes.items[site.scope].type != SCOPE_LOOP)
		return NULL;
	return &profile->scopes.items[site.scope];
}

const char *function_name(const struct view *view, const struct function *function)
{
	return map_get(&view->overloaded_names, name_in_module(function)) == MAP_NONE
		       ? function->name
		       : function->full_name;
}

const char *site_name(struct view *view, struct site site)
{
	const struct function *function = site_function(view->profile, site);
	const struct scope *loop = site_loop(view->profile, site);
	if (!loop)
		return function_name(view, function);
	if (loop->line)
		return view_printf(view, "[Loop at line %" PRIu32 " in %s]", loop->line,
				   function->name);
	return view_printf(view, "[Loop@0x%" PRIx64 " in %s]", loop->start, function->name);
}

uint64_t calls_key(const struct view *view, const struct point *point)
{
	const struct profile *profile = view->profile;
	uint32_t process = profile->threads.items[point->origin.thread].process;
	return map_pair(profile->scopes.items[point->site.scope].function,
			view->call_group_of_process.items[process]);
}

const struct calls *calls_at(const struct view *view, const struct point *point)
{
	if (!view->calls.count || point->site.scope == NO_INDEX ||
	    site_loop(view->profile, point->site))
		return NULL;
	uint32_t index = map_get(&view->calls_by_key, calls_key(view, point));
	return index == MAP_NONE ? NULL : &view->calls.items[index];
}
