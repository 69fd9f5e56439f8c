#include "query/exact_names.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/folded_name.h"
#include "base/macros.h"

#include <inttypes.h>

// What follows the prefix; NULL if the text is NULL or starts otherwise.
static const char *after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);
	return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static const char *after_number(const char *text, int base, uint64_t number)
{
	char *end;
	return text && strtoull(text, &end, base) == number && end > text ? end : NULL;
}

static const char *after_file(const char *text, const char *path)
{
	return after(text, path) ?: after(text, path_basename(path));
}

// Moves past a suffix if `end` is where it was found to end.
static const char *past_suffix(const char *suffixes, const char *end)
{
	return end && (!*end || *end == '@') ? end : suffixes;
}

static bool suffixes_fit(const struct profile *profile, const struct function *function,
			 const char *rest)
{
	if (!rest || *rest != '@')
		return rest && !*rest;
	const char *module = profile->modules.items[function->module].path;
	const char *file = profile->source_files.items[function->source_file].path;
	rest = past_suffix(rest, after_file(after(rest, "@"), module));
	rest = past_suffix(rest, after_number(after(after_file(after(rest, "@"), file), ":"), 10,
					      function->line));
	return !*past_suffix(rest, after_number(after(rest, "@0x"), 16, function->start));
}

static bool is_folded_into(const char *names, const char *typed)
{
	for (; names; names = after(strstr(names, FOLDED_SEPARATOR), FOLDED_SEPARATOR)) {
		const char *rest = after(names, typed);
		if (after(rest, FOLDED_MARK) ||
		    (after(rest, FOLDED_SEPARATOR) && strstr(rest, FOLDED_MARK)))
			return true;
	}
	return false;
}

bool function_is_called(const struct profile *profile, const struct function *function,
			const char *typed)
{
	return suffixes_fit(profile, function, after(typed, function->name)) ||
	       suffixes_fit(profile, function, after(typed, function->full_name)) ||
	       is_folded_into(function->name, typed) || is_folded_into(function->full_name, typed);
}

static const char *source_path_of(const struct view *view, const struct point *point)
{
	return view->profile->source_files.items[point->site.source_file].path;
}

bool is_exact_label(const char *typed, const struct dimension *dimension, struct view *view,
		    const struct point *point)
{
	if (dimension == &dimensions[DIMENSION_SOURCE_LINE]) {
		const char *line = after(after(typed, source_path_of(view, point)), ":");
		const char *end = after_number(line, 10, point->site.line);
		return end && !*end;
	}
	if (dimension != &dimensions[DIMENSION_FUNCTION] || !strchr(typed, '@'))
		return false;
	return suffixes_fit(view->profile, site_function(view->profile, point->site),
			    after(typed, site_name(view, point->site)));
}

static uint64_t basename_key(struct view *view, const char *path)
{
	return (uintptr_t)intern_string(&view->strings, path_basename(path));
}

static const struct namesakes *namesakes_of(struct view *view)
{
	const struct profile *profile = view->profile;
	struct namesakes *all = &view->namesakes;
	if (all->earlier_function.count)
		return all;
	for (uint32_t i = 0; i < profile->functions.count; i++) {
		uint64_t name = (uintptr_t)profile->functions.items[i].name;
		vec_push(&all->earlier_function, map_get(&all->last_function, name));
		map_put(&all->last_function, name, i);
	}
	vec_for_each(file, &profile->source_files) {
		uint64_t name = basename_key(view, file->path);
		map_put(&all->is_file_name_shared, name,
			map_get(&all->is_file_name_shared, name) != MAP_NONE);
	}
	return all;
}

static bool names_only(struct view *view, const struct function *function, const char *typed)
{
	const struct namesakes *all = namesakes_of(view);
	for (uint32_t i = map_get(&all->last_function, (uintptr_t)function->name); i != MAP_NONE;
	     i = all->earlier_function.items[i]) {
		const struct function *other = &view->profile->functions.items[i];
		if (other != function && function_is_called(view->profile, other, typed))
			return false;
	}
	return true;
}

// The plainest that leave `name` to this function alone.
static const char *suffixes_for(struct view *view, const struct function *function,
				const char *name)
{
	if (names_only(view, function, name))
		return "";
	const char *module = view->profile->modules.items[function->module].path;
	const char *file = view->profile->source_files.items[function->source_file].path;
	const char *place = view_printf(view, "@%s:%" PRIu32, file, function->line);
	const char *start = view_printf(view, "@0x%" PRIx64, function->start);
	const char *choices[] = {
		*file ? view_printf(view, "@%s:%" PRIu32, path_basename(file), function->line) : "",
		view_printf(view, "@%s", path_basename(module)),
		*file ? place : "",
		start,
	};
	for (size_t i = 0; i < COUNT_OF(choices); i++) {
		scoped_free char *typed = xasprintf("%s%s", name, choices[i]);
		if (names_only(view, function, typed))
			return choices[i];
	}
	return view_printf(view, "@%s%s%s", module, *file ? place : "", start);
}

const char *exact_function_name(struct view *view, const struct function *function)
{
	const char *name = function_name(view, function);
	return view_printf(view, "%s%s", name, suffixes_for(view, function, name));
}

static bool module_name_is_shared(const struct profile *profile, const struct module *module)
{
	vec_for_each(other, &profile->modules) {
		if (other->name == module->name && other->path != module->path)
			return true;
	}
	return false;
}

static bool file_name_is_shared(struct view *view, const char *path)
{
	return map_get(&namesakes_of(view)->is_file_name_shared, basename_key(view, path)) == true;
}

const char *exact_label(const struct dimension *dimension, struct view *view,
			const struct point *point)
{
	const char *label = dimension_label(dimension, view, point);
	if (!dimension_is_code(dimension) || site_is_placeholder(view->profile, point->site))
		return label;
	const struct function *function = site_function(view->profile, point->site);
	const struct module *module = site_module(view->profile, point->site);
	const char *path = source_path_of(view, point);
	switch (dimension->id) {
	case DIMENSION_FUNCTION:
		if (!site_loop(view->profile, point->site))
			return exact_function_name(view, function);
		return view_printf(view, "%s%s", label,
				   suffixes_for(view, function, function->name));
	case DIMENSION_MODULE:
		return module_name_is_shared(view->profile, module) ? module->path : label;
	case DIMENSION_SOURCE_FILE:
		return file_name_is_shared(view, path) ? path : label;
	case DIMENSION_SOURCE_LINE:
		return point->site.line && file_name_is_shared(view, path)
			       ? view_printf(view, "%s:%" PRIu32, path, point->site.line)
			       : label;
	default:
		return label;
	}
}
