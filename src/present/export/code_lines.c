#include "present/export/code_lines.h"

#include "base/cleanup.h"

struct error *prepare_code_lines(struct query *query)
{
	grouping_need_code(&query->grouping);
	if (grouping_has(&query->grouping, DIMENSION_FUNCTION))
		grouping_add(&query->grouping, &dimensions[DIMENSION_SOURCE_LINE]);
	query->shape = TREE_WHOLE;
	query->with_companions = query->modes.spell_overloads = true;
	return NULL;
}

void code_lines_deinit(struct code_lines *lines)
{
	vec_deinit(&lines->functions);
	vec_deinit(&lines->of_place);
}

static struct exported_function function_at(struct view *view, struct site site)
{
	const struct profile *profile = view->profile;
	const struct function *function = site_function(profile, site);
	const struct scope *loop = site_loop(profile, site);
	const char *name = site_name(view, site);
	return (struct exported_function){
		name,
		profile->source_files.items[loop ? loop->source_file : function->source_file].path,
		site_is_placeholder(profile, site) ? NULL : site_module(profile, site),
		loop ? loop->line : function->line,
	};
}

void code_lines_of(const struct query *query, struct answer *answer, struct code_lines *lines)
{
	struct view *view = &answer->view;
	struct grouping of_code = grouping_part(&query->grouping, true);
	bool has_functions = grouping_has(&of_code, DIMENSION_FUNCTION);
	scoped(intern_pool) struct intern_pool numbers = {0};
	vec_for_each(site, &answer->places) {
		const char *label =
			has_functions ? "" : grouping_label(&of_code, view, &(struct point){*site});
		struct exported_function function = has_functions
							    ? function_at(view, *site)
							    : (struct exported_function){label, ""};
		const void *key[] = {function.name, function.file, function.module};
		struct exported_line line = {intern_bytes(&numbers, key, sizeof(key)), 0,
					     function.file};
		if (line.function == lines->functions.count)
			vec_push(&lines->functions, function);
		if (has_functions && site->line) {
			line.line = site->line;
			line.file = view->profile->source_files.items[site->source_file].path;
		}
		vec_push(&lines->of_place, line);
	}
}
