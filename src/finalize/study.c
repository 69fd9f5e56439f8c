#include "finalize/study.h"

#include "base/cleanup.h"
#include "finalize/loops_source.h"

#include <inttypes.h>

// A variable that is no larger than a lock is that lock, wherever its futex lies.
enum { LARGEST_LOCK_BYTES = 64 };

// Each site counts twice: for its function, and for its loops.
static void count_progress(struct studies *studies, size_t sites)
{
	if (sites)
		tell_progress(studies->search->listener, "Resolving symbols",
			      atomic_fetch_add(&studies->done_sites, sites) + sites,
			      2 * studies->all_sites);
}

// Files are read side by side, and their progress is shown as one.
static void count_one_site(void *studies, const char *step, uint64_t done, uint64_t total)
{
	(void)step, (void)done, (void)total;
	count_progress(studies, 1);
}

static void study_loops(void *context)
{
	struct routine_study *study = context;
	find_loops(study->file->binary, study->routine, study->places.items, study->places.count,
		   &study->loops);
	count_progress(study->file->all, study->places.count);
}

// A program built without -g may still have some lines, from libraries that were linked into it.
static bool mostly_has_lines(const struct file_study *file)
{
	size_t with = 0, without = 0;
	vec_for_each(study, &file->studied) {
		if (study->routine->lines.count)
			with += study->places.count;
		else if (!study->routine->is_stub)
			without += study->places.count;
	}
	return with >= without;
}

static enum module_state state_of(const struct file_study *file)
{
	const struct binary_status *status = binary_status(file->binary);
	if (!status->found)
		return *status->rejected_path ? MODULE_MISMATCH : MODULE_MISSING;
	if ((status->has_debug_info || status->has_go_lines) &&
	    (file->all->fast || mostly_has_lines(file)))
		return MODULE_COMPLETE;
	return status->has_symbols ? MODULE_NO_LINES : MODULE_STRIPPED;
}

// It must come before binary_describe.
static void find_variables(struct file_study *file)
{
	vec_for_each(value, &file->origin->statics) {
		uint64_t offset = 0, size = 0;
		const char *symbol = binary_data_name(file->binary, value->address, &offset, &size);
		bool is_member = symbol && offset && size > LARGEST_LOCK_BYTES;
		vec_push(&file->static_names, is_member ? xasprintf("%s+0x%" PRIx64, symbol, offset)
							: xstrdup(symbol ?: ""));
	}
}

static void find_routines(struct file_study *file)
{
	scoped_vec VEC(struct binary_query) queries = {0};
	scoped_vec VEC(const struct code_site *) asked = {0};
	vec_for_each(site, &file->origin->sites) {
		struct binary_query query = {0};
		if (binary_address_of(file->binary, site->offset, &query.address)) {
			vec_push(&queries, query);
			vec_push(&asked, site);
		} else {
			vec_push(&file->strays, site);
		}
	}
	binary_describe(file->binary, !file->all->fast, queries.items, queries.count,
			&file->routines,
			&(struct listener){.progress = count_one_site, .context = file->all});
	vec_for_each(routine, &file->routines)
		vec_push(&file->studied, (struct routine_study){routine, file});
	for (size_t i = 0; i < queries.count; i++) {
		struct routine_study *study = &file->studied.items[queries.items[i].routine];
		vec_push(&study->sites, asked.items[i]);
		study->is_sampled |= asked.items[i]->sampled;
		vec_push(&study->places,
			 (struct code_place){queries.items[i].address, 0, NO_INDEX});
	}
}

// libdw is not thread-safe, so one thread reads a file. Any may then take its functions.
static void study_file(void *context)
{
	struct file_study *file = context;
	const struct trace_module *module = &file->origin->module;
	struct file_identity wanted = {module->path,	    module->live_path, module->root,
				       file->origin->fd,    module->build_id,  module->file_bytes,
				       module->modified_ns, module->image};
	scoped_vec VEC(uint64_t) offsets = {0};
	for (size_t i = 0; module->mapped_bytes && i < file->origin->sites.count; i++)
		vec_push(&offsets, file->origin->sites.items[i].offset);
	wanted.mapped_bytes = module->mapped_bytes;
	wanted.offsets = offsets.items;
	wanted.offset_count = offsets.count;
	file->binary = warm_up_take(file->all->warm_up, module->build_id)
			       ?: binary_open(&wanted, file->all->search);
	find_variables(file);
	find_routines(file);
	file->state = state_of(file);
	bool with_loops = !file->all->fast && binary_status(file->binary)->has_code;
	count_progress(file->all, file->strays.count + (with_loops ? file->strays.count
								   : file->origin->sites.count));
	for (size_t i = 0; with_loops && i < file->studied.count; i++)
		workers_add(&file->all->workers, study_loops, &file->studied.items[i]);
}

static void refine_loops(struct file_study *file)
{
	scoped(loop_sources) struct loop_sources sources = {file->origin->module.modified_ns};
	vec_for_each(study, &file->studied)
		loop_sources_refine(&sources, study->routine, study->places.items,
				    study->places.count, &study->loops);
}

void studies_run(struct studies *studies, const struct recording *recording)
{
	studies->workers = WORKERS_INIT;
	vec_for_each(origin, &recording->origins) {
		if (origin->module.type > TRACE_MODULE_IMAGE ||
		    (!origin->sites.count && !origin->statics.count))
			continue;
		vec_push(&studies->files, (struct file_study){origin, studies});
		studies->all_sites += origin->sites.count;
	}
	vec_for_each(file, &studies->files)
		workers_add(&studies->workers, study_file, file);
	workers_run(&studies->workers);
	vec_for_each(file, &studies->files)
		refine_loops(file);
}

static void file_study_deinit(struct file_study *file)
{
	vec_for_each(study, &file->studied) {
		vec_deinit(&study->sites);
		vec_deinit(&study->places);
		vec_deinit(&study->loops);
	}
	vec_for_each(routine, &file->routines)
		routine_deinit(routine);
	vec_deinit(&file->studied);
	vec_deinit(&file->routines);
	vec_deinit(&file->strays);
	strings_deinit(&file->static_names);
	binary_free(file->binary);
}

void studies_deinit(struct studies *studies)
{
	vec_for_each(file, &studies->files)
		file_study_deinit(file);
	vec_deinit(&studies->files);
	workers_deinit(&studies->workers);
}
