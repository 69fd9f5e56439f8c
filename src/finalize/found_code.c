#include "finalize/found_code.h"

#include "base/cleanup.h"
#include "base/sort.h"
#include "binary/symbols/search.h"
#include "finalize/routine_listing.h"

struct finding {
	const struct profile *profile;
	struct search_path search;
	struct map file_by_path; // by the number of the path in `paths`
	struct intern_pool paths;
	struct found_code *found;
};

static void finding_deinit(struct finding *finding)
{
	search_path_deinit(&finding->search);
	map_deinit(&finding->file_by_path);
	intern_pool_deinit(&finding->paths);
}

// A file that no frame lies in is not in the profile, and no listing of source will show it.
static uint32_t find_source_file(void *context, const char *path)
{
	struct finding *finding = context;
	uint32_t file =
		map_get(&finding->file_by_path, intern_bytes(&finding->paths, path, strlen(path)));
	return file == MAP_NONE ? 0 : file;
}

static void decode_build_id(const char *text, struct buffer *bytes)
{
	for (; text[0] && text[1]; text += 2) {
		uint8_t byte = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
		buffer_append(bytes, &byte, 1);
	}
}

static void list_routine(struct finding *finding, struct binary *binary,
			 const struct routine *routine, uint32_t function)
{
	scoped_vec code_reference_list references = {0};
	find_references(binary, routine, &references);
	struct routine_lister lister = {binary, routine, &references, find_source_file, finding};
	vec_for_each(range, &routine->ranges) {
		struct found_range found = {function, range->start};
		if (routine_list(&lister, *range, &found.listing))
			vec_push(&finding->found->ranges, found);
	}
}

// A frame of a function that is wanted.
struct wanted_frame {
	uint32_t module, function;
	uint64_t address;
};

static void list_routines(struct finding *finding, struct binary *binary,
			  const struct wanted_frame *frames, size_t count)
{
	scoped_free struct binary_query *queries = xcalloc(count, sizeof(*queries));
	for (size_t i = 0; i < count; i++)
		queries[i].address = frames[i].address;
	scoped_vec struct routines routines = {0};
	binary_describe(binary, true, queries, count, &routines, NULL);
	scoped_free bool *is_listed = xcalloc(routines.count, sizeof(bool));
	for (size_t i = 0; i < count; i++) {
		uint32_t routine = queries[i].routine;
		if (!is_listed[routine])
			list_routine(finding, binary, &routines.items[routine], frames[i].function);
		is_listed[routine] = true;
	}
	vec_for_each(routine, &routines)
		routine_deinit(routine);
}

static void read_module(struct finding *finding, const struct wanted_frame *frames, size_t count)
{
	const struct module *module = &finding->profile->modules.items[frames->module];
	scoped(buffer) struct buffer build_id = {0};
	decode_build_id(module->build_id, &build_id);
	struct file_identity wanted = {module->path, "", "", -1, {build_id.data, build_id.size}};
	const struct module_file *noted = profile_module_file(finding->profile, frames->module);
	if (noted) {
		wanted.live_path = noted->path;
		wanted.file_bytes = noted->bytes;
		wanted.modified_ns = noted->modified_ns;
		search_path_add_file(&finding->search, noted->debug_path);
	}
	struct binary *binary = binary_open(&wanted, &finding->search);
	if (binary_status(binary)->has_code)
		list_routines(finding, binary, frames, count);
	else
		vec_push(&finding->found->lost,
			 (struct lost_module){frames->module,
					      xstrdup(binary_status(binary)->rejected_path)});
	binary_free(binary);
}

ORDER_BY(compare_modules, struct wanted_frame, module)

static void find_code(const struct code_finder *finder, const struct profile *profile,
		      const bool *is_wanted, struct found_code *found)
{
	scoped_vec VEC(struct wanted_frame) frames = {0};
	for (uint32_t i = 0; i < profile->frames.count; i++) {
		uint32_t host = profile_host_of_frame(profile, i);
		const struct function *function = &profile->functions.items[host];
		if (is_wanted[host] && function->start &&
		    profile->modules.items[function->module].type == MODULE_FILE)
			vec_push(&frames, (struct wanted_frame){function->module, host,
								profile->frames.items[i].address});
	}
	if (!frames.count)
		return;
	scoped(finding) struct finding finding = {profile, .found = found};
	// Finalization warns of the folders that cannot be searched.
	for (size_t i = 0; i < finder->search_dir_count; i++)
		error_free(search_path_add(&finding.search, finder->search_dirs[i]));
	for (uint32_t i = 0; i < profile->source_files.count; i++) {
		const char *path = profile->source_files.items[i].path;
		map_put(&finding.file_by_path, intern_bytes(&finding.paths, path, strlen(path)), i);
	}
	vec_sort_stable(&frames, compare_modules);
	for (size_t first = 0, end; first < frames.count; first = end) {
		end = vec_count_at_most(&frames, module, frames.items[first].module);
		read_module(&finding, &frames.items[first], end - first);
	}
}

struct code_finder code_finder_of(const struct finalize_options *options)
{
	return (struct code_finder){find_code, options->search_dirs, options->search_dir_count};
}
