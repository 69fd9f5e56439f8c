#include "query/names.h"

#include "base/file.h"
#include "base/macros.h"

#include <inttypes.h>

bool site_is_library(const struct profile *profile, struct site site)
{
	static const char *const prefixes[] = {"std::",	      "<std::",	  "core::", "__gthread",
					       "__gnu_cxx::", "runtime.", "sync."};
	const char *name = site_function(profile, site)->name;
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	}
	return site_module(profile, site)->is_system;
}

// "solve.c:12", or else "app+0x1a40".
static const char *place_of(struct view *view, struct site site)
{
	const struct profile *profile = view->profile;
	if (site.line)
		return view_printf(
			view, "%s:%" PRIu32,
			path_basename(profile->source_files.items[site.source_file].path),
			site.line);
	return view_printf(view, "%s+0x%" PRIx64, site_module(profile, site)->name,
			   profile->frames.items[site.frame].address);
}

uint32_t value_of_label(const struct profile *profile, const struct label *label,
			const uint32_t values[static LABELS_OF_SAMPLE])
{
	for (size_t i = 0; i < LABELS_OF_SAMPLE; i++) {
		uint32_t own = profile->label_values.items[values[i]].label;
		if (values[i] && strcmp(profile->labels.items[own].key, label->key) == 0)
			return values[i];
	}
	return 0;
}

const char *label_value_name(struct view *view, const struct label *label, uint32_t index)
{
	const struct profile *profile = view->profile;
	const struct label_value *value = &profile->label_values.items[index];
	const char *type = value->type_name;
	if (*value->name)
		return value->name;
	if (!*type)
		return label->none;
	if (value->frame) {
		struct site site = site_of_frame(profile, value->frame);
		while (site_is_library(profile, site) && site_step_out(profile, &site))
			continue;
		return view_printf(view, "%s created in %s at %s", type,
				   site_function(profile, site)->name, place_of(view, site));
	}
	return value->address ? view_printf(view, "%s 0x%" PRIx64, type, value->address) : type;
}

const char *region_name(struct view *view, uint32_t span_name)
{
	const struct profile *profile = view->profile;
	if (!span_name)
		return "[Outside any region]";
	struct site site = site_of_frame(profile, profile->span_names.items[span_name].frame);
	// The site may be in the function that a region's body was moved into. Older results have
	// that under gcc's name for it.
	const char *function = site_function(profile, site)->name;
	const char *suffix = strstr(function, "$omp") ?: strstr(function, "._omp_fn");
	int length = (int)(suffix ? (size_t)(suffix - function) : strlen(function));
	return view_printf(view, "%.*s$omp$parallel@%s", length, function, place_of(view, site));
}

const char *task_name(const struct profile *profile, uint32_t span_name)
{
	const char *name = profile->span_names.items[span_name].name;
	return !span_name ? "[Outside any task]" : *name ? name : "[Unnamed task]";
}

const char *span_label(struct view *view, uint32_t span_name)
{
	const struct span_name *name = &view->profile->span_names.items[span_name];
	if (name->type == SPAN_REGION)
		return region_name(view, span_name);
	return name->type == SPAN_TASK ? task_name(view->profile, span_name) : name->name;
}

const char *const span_type_names[SPAN_TYPES] = {"task", "frame", "marker", "counter", "region"};
