#include "finalize/finalize.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "finalize/analysis.h"
#include "finalize/frames.h"
#include "finalize/job.h"
#include "finalize/kept_code.h"
#include "store/result/losses.h"
#include "store/result/parts.h"
#include "store/result/sample_reader.h"
#include "store/result/store.h"
#include "store/result/tighten.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

// Files without a build-id can differ under one path; those are matched in their order.
static uint32_t find_earlier_module(const struct profile *profile, uint32_t module,
				    const struct profile *earlier)
{
	const struct module *wanted = &profile->modules.items[module];
	size_t namesakes = 0;
	for (uint32_t i = 0; i < module; i++)
		namesakes += profile->modules.items[i].path == wanted->path &&
			     profile->modules.items[i].build_id == wanted->build_id;
	for (uint32_t i = 0; i < earlier->modules.count; i++) {
		const struct module *known = &earlier->modules.items[i];
		if (known->type == wanted->type && strcmp(known->path, wanted->path) == 0 &&
		    strcmp(known->build_id, wanted->build_id) == 0 && !namesakes--)
			return i;
	}
	return NO_INDEX;
}

static bool earlier_knew_more(const struct module *earlier, const struct file_study *file)
{
	const struct binary_status *status = binary_status(file->binary);
	bool lacking = !status->has_code || *status->missing_path;
	return earlier->state >= MODULE_STRIPPED &&
	       (earlier->state > file->state || (earlier->state == file->state && lacking));
}

static const char *difference_from(const struct trace_module *module)
{
	if (module->mapped_bytes)
		return "it has changed, or its code does not fit the recorded addresses";
	return module->build_id.size ? "the build-id differs"
				     : "its size, time or checksum differs";
}

static void add_file(struct code_keeper *keeper, const struct file_study *file,
		     const struct profile *earlier, const struct listener *listener)
{
	struct code_builder *builder = keeper->builder;
	struct profile *profile = builder->profile;
	const struct binary_status *status = binary_status(file->binary);
	uint32_t module = builder_add_module(builder, file->origin);
	const char *name = profile->modules.items[module].name;
	if (*status->rejected_path)
		tell(listener, MESSAGE_WARNING,
		     "ignoring %s: it is not from the build of %s that was profiled (%s)",
		     status->rejected_path, name, difference_from(&file->origin->module));
	if (*status->unproven_path)
		tell(listener, MESSAGE_WARNING,
		     "using %s: it fits the recording, but that has no build-id to prove it the "
		     "build of %s that ran; record with 'perf record --buildid-mmap'",
		     status->unproven_path, name);

	uint32_t known = find_earlier_module(profile, module, earlier);
	if (known != NO_INDEX && earlier_knew_more(&earlier->modules.items[known], file)) {
		tell(listener, MESSAGE_INFO,
		     "Keeping what was resolved before for %s, whose files are no longer all "
		     "there.",
		     name);
		frames_from_earlier(builder, module, file->origin, earlier, known);
		return;
	}
	if (*status->missing_path)
		tell(listener, MESSAGE_WARNING,
		     "inlined functions of %s are not shown, because its debug information needs "
		     "%s; "
		     "put that file back and run 'kelvin -finalize'",
		     name, status->missing_path);
	profile->modules.items[module].rejected_path = profile_text(profile, status->rejected_path);
	profile->modules.items[module].machine = binary_machine(file->binary);
	frames_from_study(builder, module, file);
	code_keeper_add(keeper, module, file, earlier, known);
}

// A label value keeps the name that its program gave it, and failing a symbol, the one that it had.
static void name_static_values(const struct file_study *file, const struct profile *earlier,
			       struct profile *profile)
{
	for (size_t i = 0; i < file->static_names.count; i++) {
		uint32_t index = file->origin->statics.items[i].value;
		struct label_value *value = &profile->label_values.items[index];
		const char *name = file->static_names.items[i];
		if (!*name && index < earlier->label_values.count &&
		    earlier->label_values.items[index].address == value->address)
			name = earlier->label_values.items[index].name;
		if (!*value->name)
			value->name = profile_text(profile, name);
	}
}

// The earlier look at a source file was the nearer to the build.
static void keep_source_identities(struct code_builder *builder, const struct profile *earlier)
{
	struct profile *profile = builder->profile;
	vec_for_each(known, &earlier->source_files) {
		const char *path = profile_text(profile, known->path);
		uint32_t file = map_get(&builder->file_by_path, (uintptr_t)path);
		if (file != MAP_NONE)
			profile->source_files.items[file] = (struct source_file){
				path, known->content_hash, known->newer_than_build};
	}
}

static struct error *resolve(const struct recording *recording,
			     const struct finalize_options *options, const struct profile *earlier,
			     struct profile *profile)
{
	scoped(search_path) struct search_path search = {.listener = options->listener,
							 .roots = options->roots};
	for (size_t i = 0; i < options->search_dir_count; i++) {
		scoped_error struct error *err = search_path_add(&search, options->search_dirs[i]);
		if (err)
			tell(options->listener, MESSAGE_WARNING, "%s; %s", err->message, err->hint);
	}
	scoped(studies) struct studies studies = {&search, options->warm_up, options->fast};
	studies_run(&studies, recording);

	scoped(code_builder) struct code_builder builder = {profile};
	scoped(code_keeper) struct code_keeper keeper = {&builder, options->keeps_all_code};
	vec_for_each(file, &studies.files) {
		name_static_values(file, earlier, profile);
		if (file->origin->sites.count)
			add_file(&keeper, file, earlier, options->listener);
	}
	TRY(frames_from_trace(&builder, recording));
	TRY(profile_deal_samples(profile));
	TRY(code_keeper_finish(&keeper));
	keep_source_identities(&builder, earlier);
	builder_finish(&builder);
	if (options->fast)
		profile_set_info(profile, INFO_NAMES_ONLY, "1");
	return NULL;
}

static struct error *make_profile(const struct result_folder *folder,
				  const struct finalize_options *options,
				  const struct profile *earlier, struct recording *recording,
				  struct profile *made)
{
	bool is_job = result_is_job(folder);
	scoped_fd int fd = is_job ? -1 : result_file_open(folder, RESULT_TRACE, O_RDONLY);
	if (fd < 0 && !is_job)
		return error_result_file(folder, RESULT_TRACE, errno);
	recording_init(recording, made);
	struct error *err = is_job ? recording_read_job(folder, made, recording)
				   : recording_read(folder->fd, fd, options->module_fds,
						    options->module_fd_count, made, recording);
	if (err)
		return error_with_prefix(err, "%s", folder->path);
	TRY(resolve(recording, options, earlier, made));
	for_each_finalization(analysis)
		TRY(analysis->finish ? analysis->finish(made) : NULL);
	return profile_tighten(made);
}

static struct error *store(const struct result_folder *folder,
			   const struct finalize_options *options,
			   const struct recording *recording, const struct profile *made)
{
	scoped_error struct error *unstored =
		recording->live ? NULL : store_save(folder, made, recording->trace_bytes);
	if (options->must_store && recording->live)
		return error_with_hint(
			error_new("the collection in %s is still running", folder->path),
			"end it with 'kelvin -command stop', which also finalizes; "
			"reports work meanwhile");
	if (options->must_store && unstored)
		return error_with_hint(
			take_pointer(&unstored),
			"copy the result to where you can write, and finalize it there");
	if (unstored)
		tell(options->listener, MESSAGE_WARNING,
		     "%s; each report will resolve symbols anew until 'kelvin -finalize' can store "
		     "them",
		     unstored->message);
	return NULL;
}

static bool lacks_files(const struct profile *profile)
{
	vec_for_each(module, &profile->modules) {
		if (module->type == MODULE_FILE && module->state != MODULE_COMPLETE)
			return true;
	}
	return false;
}

// False if the result has none.
static bool measure_traces(const struct result_folder *folder, uint64_t *bytes)
{
	if (result_is_job(folder))
		return (*bytes = job_file_bytes(folder, RESULT_TRACE));
	struct stat trace = {0};
	bool exists = fstatat(folder->fd, RESULT_TRACE, &trace, AT_SYMLINK_NOFOLLOW) == 0;
	*bytes = (uint64_t)trace.st_size;
	return exists;
}

// One opening of a result, with its database as that was found.
struct result_opening {
	const struct result_folder *folder;
	const struct finalize_options *options;
	bool afresh;	       // the user asked for a finalization
	struct profile stored; // with a fault, at most what store_load_code gives
	uint64_t stored_trace_bytes;
	struct error *fault;
	struct stat file; // zero if there is none
};

static void result_opening_deinit(struct result_opening *opening)
{
	profile_deinit(&opening->stored);
	error_free(opening->fault);
}

static struct error *use_profile(struct profile *from, struct profile *profile)
{
	*profile = *from;
	*from = (struct profile){0};
	return NULL;
}

static struct error *error_lesser_trace(const struct result_folder *folder)
{
	return error_new("the trace of %s has been cut or damaged since it was finalized",
			 folder->path);
}

// Why `made` must not take the place of a sound database; or NULL.
static struct error *find_loss(const struct result_opening *opening, const struct profile *made,
			       uint64_t trace_bytes)
{
	const struct profile *stored = &opening->stored;
	if (trace_has_lost(stored, opening->stored_trace_bytes, made, trace_bytes))
		return error_lesser_trace(opening->folder);
	// A report cannot show the parts that it skipped, so it loses nothing by reading `made`.
	if (maker_knew_more(stored, opening->stored_trace_bytes, made, trace_bytes) ||
	    (opening->afresh && profile_info(stored, INFO_UNKNOWN_PARTS)))
		return error_with_hint(error_new("%s was finalized by a newer Kelvin, and holds "
						 "more than this one can rebuild",
						 opening->folder->path),
				       "reports work as it is; finalize it with that Kelvin, or "
				       "remove " RESULT_DATABASE " to make do with less");
	return NULL;
}

// In place of a finalization that would lose something.
static struct error *keep_stored(struct result_opening *opening, struct error *why,
				 struct profile *profile)
{
	if (opening->afresh)
		return why->hint ? why
				 : error_with_hint(why,
						   "reports work as it is; copy the trace again, "
						   "or remove " RESULT_DATABASE
						   " to make do with what is left");
	tell(opening->options->listener, MESSAGE_WARNING,
	     "%s; its " RESULT_DATABASE " is used as it is", why->message);
	error_free(why);
	return use_profile(&opening->stored, profile);
}

// For a finalization that nobody asked for.
static bool may_replace(const struct result_opening *opening, const struct profile *made)
{
	// Another Kelvin has stored one meanwhile: the collector, which holds files that are gone.
	struct stat now = {0};
	fstatat(opening->folder->fd, RESULT_DATABASE, &now, AT_SYMLINK_NOFOLLOW);
	if (now.st_ino != opening->file.st_ino)
		return false;
	const struct error *fault = opening->fault;
	if (fault ? fault->errnum == ENOENT || (!fault->errnum && !may_have_lost(made))
		  : !profile_info(&opening->stored, INFO_UNKNOWN_PARTS))
		return true;
	scoped_free char *quoted = shell_quote(opening->folder->path);
	tell(opening->options->listener, MESSAGE_WARNING,
	     "its " RESULT_DATABASE " may hold more than can be rebuilt now, and is left as it is; "
	     "to replace it%s: kelvin -finalize -r %s",
	     fault ? "" : " with a newer Kelvin", quoted);
	return false;
}

static struct error *finalize_trace(struct result_opening *opening, struct profile *profile)
{
	scoped(profile) struct profile made = {0};
	scoped(recording) struct recording recording = {0};
	struct error *err = make_profile(opening->folder, opening->options, &opening->stored,
					 &recording, &made);
	if (!err && !opening->fault)
		err = find_loss(opening, &made, recording.trace_bytes);
	if (err)
		return opening->fault ? err : keep_stored(opening, err, profile);
	if (opening->afresh || may_replace(opening, &made))
		TRY(store(opening->folder, opening->options, &recording, &made));
	return use_profile(&made, profile);
}

static struct error *open_result(const struct result_folder *folder,
				 const struct finalize_options *options, bool afresh,
				 struct profile *profile)
{
	*profile = (struct profile){0};
	scoped(result_opening) struct result_opening opening = {folder, options, afresh};
	fstatat(folder->fd, RESULT_DATABASE, &opening.file, AT_SYMLINK_NOFOLLOW);
	const struct error *fault = opening.fault =
		store_load(folder, &opening.stored, &opening.stored_trace_bytes);
	uint64_t trace_bytes;
	bool has_trace = measure_traces(folder, &trace_bytes);
	if (fault && fault->errnum == ENOTSUP)
		return take_pointer(&opening.fault);
	if (fault && !has_trace && !result_is_job(folder))
		return error_with_hint(
			take_pointer(&opening.fault),
			"it has no trace to be rebuilt from; copy the whole result again");
	if (fault && fault->errnum != ENOENT) {
		tell(options->listener, MESSAGE_WARNING, "%s; rebuilding it from the trace",
		     fault->message);
		store_load_code(folder, &opening.stored);
	}
	if (!fault && !afresh && has_trace && trace_bytes < opening.stored_trace_bytes)
		return keep_stored(&opening, error_lesser_trace(folder), profile);
	bool may_gain = trace_bytes > opening.stored_trace_bytes ||
			(options->search_dir_count && lacks_files(&opening.stored));
	if (fault || afresh || (has_trace && may_gain))
		return finalize_trace(&opening, profile);
	return use_profile(&opening.stored, profile);
}

struct error *finalize_result(const struct result_folder *folder,
			      const struct finalize_options *options, struct profile *profile)
{
	return open_result(folder, options, true, profile);
}

struct error *finalize_if_needed(const struct result_folder *folder,
				 const struct finalize_options *options, struct profile *profile)
{
	return open_result(folder, options, false, profile);
}
