#include "finalize/kept_code.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/sort.h"
#include "finalize/analysis.h"
#include "finalize/routine_listing.h"

// A function with this share of some stream is hot, so no stream has more than 100 such.
#define HOT_SHARE 0.01

enum {
	// A hot function is kept whole up to the first size, or up to its share of the second.
	USUAL_FUNCTION_BYTES = 16 << 10,
	ALL_LARGE_FUNCTIONS_BYTES = 1 << 20,
	// Of a larger one, this much is kept on either side of each sample.
	NEIGHBOURHOOD_BYTES = 48,
	// The user's own files are rebuilt often, so this much more of them is kept.
	OWN_CODE_BYTES = 64 << 10,
};

enum extent { KEEP_NOTHING, KEEP_NEIGHBOURHOODS, KEEP_WHOLE };

struct function_choice {
	double share; // the largest that it has of a stream
	uint64_t bytes, kept_bytes;
	enum extent extent;
};

void code_keeper_deinit(struct code_keeper *keeper)
{
	vec_for_each(candidate, &keeper->candidates)
		vec_deinit(&candidate->references);
	vec_deinit(&keeper->candidates);
}

// One under /proc is there only while a process is.
static char *lasting_path(const char *path)
{
	return *path && !starts_with(path, "/proc/") ? realpath(path, NULL) : NULL;
}

// NULL if the file was deleted or replaced, or is in a container.
static char *find_lasting_copy(const struct file_study *file)
{
	const struct binary_status *status = binary_status(file->binary);
	const struct trace_module *recorded = &file->origin->module;
	const char *const places[] = {status->path, recorded->live_path, recorded->path};
	for (size_t i = 0; recorded->type == TRACE_MODULE_FILE && i < COUNT_OF(places); i++) {
		scoped_free char *path = lasting_path(places[i]);
		struct stat found;
		if (path && !stat(path, &found) && (uint64_t)found.st_size == status->file_bytes &&
		    file_modified_ns(&found) == status->modified_ns)
			return take_pointer(&path);
	}
	return NULL;
}

// Notes what it takes to find the module's files again. False if nothing will find them.
static bool note_files(struct profile *profile, uint32_t module, const struct file_study *file)
{
	const struct binary_status *status = binary_status(file->binary);
	const struct module *known = &profile->modules.items[module];
	scoped_free char *path = find_lasting_copy(file);
	bool has_own_debug_file =
		*status->debug_path && !starts_with(status->debug_path, SYSTEM_DEBUG_FOLDER "/");
	scoped_free char *debug_path = has_own_debug_file ? lasting_path(status->debug_path) : NULL;
	if (!path || (has_own_debug_file && !debug_path))
		return false;
	if (debug_path || !*known->build_id || strcmp(path, known->path) != 0)
		vec_push(&profile->module_files,
			 (struct module_file){module, profile_text(profile, path),
					      profile_text(profile, debug_path), status->file_bytes,
					      status->modified_ns});
	return true;
}

struct earlier_range {
	uint64_t start;
	bool is_of_whole;
};

typedef VEC(struct earlier_range) earlier_range_list;
ORDER_BY(compare_starts, struct earlier_range, start)

static void list_earlier_ranges(const struct profile *earlier, uint32_t module,
				earlier_range_list *out)
{
	scoped(map) struct map in_part = {0};
	vec_for_each(omitted, &earlier->omitted_code)
		map_put(&in_part, omitted->function, 0);
	vec_for_each(range, &earlier->code_ranges) {
		if (earlier->functions.items[range->function].module == module)
			vec_push(out, (struct earlier_range){range->start,
							     map_get(&in_part, range->function) ==
								     MAP_NONE});
	}
	vec_sort(out, compare_starts);
}

static void keep_as_before(const earlier_range_list *kept, struct code_candidate *candidate)
{
	vec_for_each(range, &candidate->study->routine->ranges) {
		size_t count = vec_count_at_most(kept, start, range->end - 1);
		if (!count || kept->items[count - 1].start < range->start)
			continue;
		candidate->is_needed_whole |= kept->items[count - 1].is_of_whole;
		candidate->was_kept_in_part = true;
	}
}

void code_keeper_add(struct code_keeper *keeper, uint32_t module, const struct file_study *file,
		     const struct profile *earlier, uint32_t earlier_module)
{
	struct profile *profile = keeper->builder->profile;
	if (file->all->fast || !binary_status(file->binary)->has_code)
		return;
	bool can_be_found = note_files(profile, module, file);
	scoped_vec earlier_range_list kept = {0};
	if (earlier_module != NO_INDEX)
		list_earlier_ranges(earlier, earlier_module, &kept);
	vec_for_each(study, &file->studied) {
		if (!study->is_sampled)
			continue;
		struct code_candidate candidate = {
			study, profile_host_of_frame(profile, study->sites.items[0]->frame),
			.is_needed_whole = keeper->keeps_all || !can_be_found};
		keep_as_before(&kept, &candidate);
		vec_push(&keeper->candidates, candidate);
	}
}

static struct error *measure_shares(const struct profile *profile, struct function_choice *choices)
{
	scoped_free uint32_t *host_of_frame = xcalloc(profile->frames.count, sizeof(uint32_t));
	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		host_of_frame[frame] = profile_host_of_frame(profile, frame);
	scoped_free struct sample_rows *rows = xmalloc(sizeof(*rows));
	vec_for_each(stream, &profile->streams) {
		scoped_free double *sums = xcalloc(profile->functions.count, sizeof(*sums));
		double total = 0;
		vec_for_each(chunk, &stream->samples.chunks) {
			TRY(profile_decode_samples(profile, chunk,
						   1U << COLUMN_WEIGHT | 1U << COLUMN_STACK, rows));
			for (size_t row = 0; row < rows->count; row++) {
				uint64_t stack = rows->columns[COLUMN_STACK][row];
				double weight = (double)rows->columns[COLUMN_WEIGHT][row];
				if (stack == STACK_ROOT)
					continue;
				sums[host_of_frame[profile->stacks.items[stack].frame]] += weight;
				total += weight;
			}
		}
		for (size_t i = 0; total > 0 && i < profile->functions.count; i++)
			choices[i].share = MAX(choices[i].share, sums[i] / total);
	}
	return NULL;
}

static bool is_from_package(const struct module *module)
{
	static const char *const folders[] = {"/bin/",	   "/sbin/",	  "/lib/",
					      "/lib64/",   "/usr/bin/",	  "/usr/sbin/",
					      "/usr/lib/", "/usr/lib64/", "/usr/libexec/"};
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		if (starts_with(module->path, folders[i]))
			return true;
	}
	return module->is_system;
}

static int compare_heat(const void *left, const void *right)
{
	return COMPARE((*(struct function_choice *const *)right)->share,
		       (*(struct function_choice *const *)left)->share);
}

static void choose_by_share(const struct profile *profile, struct function_choice *choices)
{
	scoped_vec VEC(struct function_choice *) own = {0};
	for (size_t i = 0; i < profile->functions.count; i++) {
		struct function_choice *choice = &choices[i];
		double room = MAX(choice->share * ALL_LARGE_FUNCTIONS_BYTES, USUAL_FUNCTION_BYTES);
		if (choice->share >= HOT_SHARE)
			choice->extent =
				(double)choice->bytes <= room ? KEEP_WHOLE : KEEP_NEIGHBOURHOODS;
		if (choice->bytes && choice->extent != KEEP_WHOLE &&
		    !is_from_package(&profile->modules.items[profile->functions.items[i].module]))
			vec_push(&own, choice);
	}
	vec_sort_stable(&own, compare_heat);
	uint64_t left = OWN_CODE_BYTES;
	vec_for_each(choice, &own) {
		if ((*choice)->bytes > left)
			continue;
		left -= (*choice)->bytes;
		(*choice)->extent = KEEP_WHOLE;
	}
}

static void add_what_is_needed(const struct code_keeper *keeper, struct function_choice *choices)
{
	const struct profile *profile = keeper->builder->profile;
	scoped_free bool *is_read = xcalloc(profile->functions.count, sizeof(bool));
	for_each_finalization(analysis) {
		if (analysis->mark_read_code)
			analysis->mark_read_code(profile, is_read);
	}
	vec_for_each(candidate, &keeper->candidates) {
		enum extent *extent = &choices[candidate->function].extent;
		if (candidate->is_needed_whole || is_read[candidate->function])
			*extent = KEEP_WHOLE;
		else if (candidate->was_kept_in_part && *extent == KEEP_NOTHING)
			*extent = KEEP_NEIGHBOURHOODS;
	}
}

static uint64_t bytes_of_routine(const struct routine_study *study)
{
	uint64_t bytes = 0;
	vec_for_each(range, &study->routine->ranges) {
		if (routine_can_list(study->file->binary, *range))
			bytes += range->end - range->start;
	}
	return bytes;
}

typedef VEC(struct address_range) range_list;
ORDER_BY(compare_places, struct code_place, address)

// Appends the runs of whole instructions that lie near a sample.
static void find_neighbourhoods(const struct routine_study *study, struct address_range range,
				range_list *out)
{
	scoped_vec VEC(struct code_place) sampled = {0};
	for (size_t i = 0; i < study->sites.count; i++) {
		if (study->sites.items[i]->sampled)
			vec_push(&sampled, study->places.items[i]);
	}
	vec_sort(&sampled, compare_places);
	struct code_image image = code_image_of(study->file->binary);
	if (!image.isa || !routine_can_list(study->file->binary, range))
		return;
	struct linear_sweep sweep = sweep_of(&image, range);
	for (struct instruction next; sweep_next(&sweep, &next);) {
		size_t count =
			vec_count_at_most(&sampled, address, next.address + NEIGHBOURHOOD_BYTES);
		if (!count || sampled.items[count - 1].address + NEIGHBOURHOOD_BYTES < next.address)
			continue;
		if (!out->count || vec_last(out).end != next.address)
			vec_push(out, (struct address_range){next.address});
		vec_last(out).end = next.address + next.size;
	}
}

static uint32_t add_source_file(void *builder, const char *path)
{
	return builder_source_file(builder, path);
}

static void keep(struct code_builder *builder, const struct code_candidate *candidate,
		 struct function_choice *choice)
{
	const struct routine_study *study = candidate->study;
	scoped_vec range_list ranges = {0};
	vec_for_each(range, &study->routine->ranges) {
		if (choice->extent == KEEP_WHOLE)
			vec_push(&ranges, *range);
		else if (choice->extent == KEEP_NEIGHBOURHOODS)
			find_neighbourhoods(study, *range, &ranges);
	}
	struct routine_lister lister = {study->file->binary, study->routine, &candidate->references,
					add_source_file, builder};
	builder->module_built_ns = study->file->origin->module.modified_ns;
	scoped(code_listing) struct code_listing listing = {0};
	vec_for_each(range, &ranges) {
		if (!routine_list(&lister, *range, &listing))
			continue;
		builder_keep_code(builder, candidate->function, range->start, &listing);
		choice->kept_bytes += listing.bytes.size;
	}
}

static void study_references(void *context)
{
	struct code_candidate *candidate = context;
	find_references(candidate->study->file->binary, candidate->study->routine,
			&candidate->references);
}

struct error *code_keeper_finish(struct code_keeper *keeper)
{
	struct profile *profile = keeper->builder->profile;
	if (!keeper->candidates.count)
		return NULL;
	scoped_free struct function_choice *choices =
		xcalloc(profile->functions.count, sizeof(*choices));
	vec_for_each(candidate, &keeper->candidates)
		choices[candidate->function].bytes += bytes_of_routine(candidate->study);
	TRY(measure_shares(profile, choices));
	choose_by_share(profile, choices);
	add_what_is_needed(keeper, choices);

	scoped(workers) struct workers workers = WORKERS_INIT;
	vec_for_each(candidate, &keeper->candidates) {
		if (choices[candidate->function].extent != KEEP_NOTHING)
			workers_add(&workers, study_references, candidate);
	}
	workers_run(&workers);
	vec_for_each(candidate, &keeper->candidates)
		keep(keeper->builder, candidate, &choices[candidate->function]);
	for (uint32_t i = 0; i < profile->functions.count; i++) {
		if (choices[i].kept_bytes < choices[i].bytes)
			vec_push(
				&profile->omitted_code,
				(struct omitted_code){i, choices[i].bytes - choices[i].kept_bytes});
	}
	return NULL;
}
