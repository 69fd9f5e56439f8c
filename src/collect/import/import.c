#include "collect/import/import.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "binary/symbols/debug_rules.h"
#include "collect/import/booking.h"
#include "collect/import/call_stacks.h"
#include "collect/import/jit_names.h"
#include "collect/import/ordering.h"
#include "collect/import/perf_file.h"

#include <inttypes.h>

enum { PROGRESS_STEP_BYTES = 1 << 24 };
enum { MOST_THREADS = 1 << 22, MOST_FILES = 1 << 20, MOST_STACKS = 1 << 28 };

struct losses {
	uint64_t in_buffers; // records of any kind, as the kernel reported on the way
	uint64_t summed;     // the same samples again, as perf adds them up at the end
	uint64_t in_hardware, throttles, unreadable, out_of_order;
};

struct importer {
	const struct import_plan *plan;
	struct trace_writer *trace;
	struct perf_file file;
	struct provenance provenance;
	struct time_ordering ordering;
	struct modules modules;
	struct stacks stacks;
	struct recorded_files files;
	struct recorded_kernel kernel;
	struct recorded_processes processes;
	struct call_stacks call_stacks;
	struct booking booking;
	struct losses losses;
	uint64_t start_ns, sample_count;
	bool has_periodless_samples, is_full;
};

static void importer_deinit(struct importer *im)
{
	if (im->trace)
		error_free(trace_writer_close(im->trace));
	booking_deinit(&im->booking);
	call_stacks_deinit(&im->call_stacks);
	recorded_processes_deinit(&im->processes);
	recorded_kernel_deinit(&im->kernel);
	recorded_files_deinit(&im->files);
	stacks_deinit(&im->stacks);
	modules_deinit(&im->modules);
	ordering_deinit(&im->ordering);
	perf_file_deinit(&im->file);
}

static void write_state(struct importer *im, enum trace_change change, const char *text)
{
	struct trace_state state = {im->provenance.now_ns, change, text};
	trace_write(im->trace, &(struct trace_record){TRACE_STATE, .state = state});
}

// A file that is cut short has lost the name of its CPU, but the registers that perf takes tell it.
static const char *machine_of(const struct importer *im, const struct recorded_event *event)
{
	static const uint64_t x86_64_registers = 0xff0fff, aarch64_registers = 0x1ffffffff;
	uint64_t registers = event->attributes.sample_regs_user;
	if (im->file.facts.texts[FEATURE_MACHINE])
		return im->file.facts.texts[FEATURE_MACHINE];
	if (registers == x86_64_registers)
		return "x86_64";
	if ((registers & aarch64_registers) == aarch64_registers)
		return "aarch64";
	return registers ? "" : im->provenance.here.machine;
}

static bool take_sample(struct importer *im, const struct timed_record *timed)
{
	const struct recorded_event *event = recorded_event_of(&im->file.events, &timed->record);
	struct perf_sample sample;
	if (!event || !perf_decode_sample(&event->attributes, &timed->record, &sample))
		return false;
	if (!im->sample_count++)
		im->modules.arch = im->call_stacks.arch =
			call_stacks_arch_named(machine_of(im, event));
	im->losses.out_of_order += timed->time_ns && timed->time_ns < im->provenance.now_ns;
	im->has_periodless_samples |=
		event->attributes.freq && !perf_event_is_clock(&event->attributes) &&
		!(event->attributes.sample_type & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ));
	struct recorded_thread *thread =
		recorded_thread_of(&im->processes, sample.stamp.pid, sample.stamp.tid);
	struct trace_sample place = {.time_ns = im->provenance.now_ns,
				     .thread = recorded_thread_id(&im->processes, thread),
				     .cpu = sample.stamp.cpu};
	call_stacks_find(&im->call_stacks, thread->process, &sample, &place);
	booking_add(&im->booking, event, &sample, place);
	return true;
}

static void take_mapping(struct importer *im, const struct perf_record *record, uint64_t time_ns)
{
	struct perf_mapping mapping;
	if (!perf_decode_mapping(record, &mapping))
		return;
	if (record_mode(record) == PERF_RECORD_MISC_KERNEL)
		recorded_kernel_map(&im->kernel, &mapping);
	else if (record_mode(record) == PERF_RECORD_MISC_USER)
		recorded_processes_map(&im->processes, &mapping, time_ns);
}

static void take_loss(struct losses *losses, const struct timed_record *timed)
{
	uint64_t count = perf_decode_loss(&timed->record);
	if (timed->record.type == PERF_RECORD_LOST)
		losses->in_buffers += count;
	else if (!(timed->record.misc & MISC_LOST_TO_FILTER))
		*(timed->time_ns ? &losses->in_hardware : &losses->summed) += count;
}

// Compression lets a small file ask for much.
static bool is_full(struct importer *im)
{
	im->is_full = MAX(im->processes.threads.count, im->processes.all.count) >= MOST_THREADS ||
		      im->files.all.count >= MOST_FILES || im->stacks.last_stack_id >= MOST_STACKS;
	if (im->is_full)
		perf_file_note_partial(&im->file,
				       "the recording was read up to the limit of %d threads, %d "
				       "files or %d stacks",
				       MOST_THREADS, MOST_FILES, MOST_STACKS);
	return im->is_full;
}

static void take_record(void *context, const struct timed_record *timed)
{
	struct importer *im = context;
	const struct perf_record *record = &timed->record;
	if (is_full(im))
		return;
	im->provenance.now_ns = MAX(im->provenance.now_ns, timed->time_ns);
	if (!im->start_ns && timed->time_ns) {
		im->start_ns = timed->time_ns;
		write_state(im, TRACE_STARTED, NULL);
	}
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		im->losses.unreadable += !take_sample(im, timed);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mapping(im, record, timed->time_ns);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		im->losses.unreadable +=
			!recorded_processes_take(&im->processes, record, timed->time_ns);
		break;
	case PERF_RECORD_KSYMBOL:
		recorded_kernel_take_symbol(&im->kernel, record, timed->time_ns);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		take_loss(&im->losses, timed);
		break;
	case PERF_RECORD_THROTTLE:
		im->losses.throttles++;
		break;
	default:
		break;
	}
}

static void read_records(struct importer *im)
{
	struct perf_file *file = &im->file;
	uint64_t shown = 0;
	for (struct timed_record timed; !im->is_full && perf_file_next(file, &timed);) {
		if (timed.record.type == RECORD_END_OF_ROUND)
			ordering_end_round(&im->ordering);
		else
			ordering_add(&im->ordering, timed);
		if (file->read_bytes - shown < PROGRESS_STEP_BYTES)
			continue;
		shown = file->read_bytes;
		if (trace_writer_failure(im->trace))
			break;
		if (shown < file->total_bytes)
			tell_progress(im->plan->listener, "Importing", shown, file->total_bytes);
	}
	ordering_finish(&im->ordering);
	if (shown && file->total_bytes)
		tell_progress(im->plan->listener, "Importing", file->total_bytes,
			      file->total_bytes);
}

static void add_sentence(struct buffer *limits, bool applies, const char *sentence)
{
	if (applies)
		buffer_printf(limits, "%s%s", limits->size ? " " : "", sentence);
}

static char *name_files(const struct file_tally *files)
{
	return files->count > 1
		       ? xasprintf("%s and %" PRIu32 " more", files->first_path, files->count - 1)
		       : xstrdup(files->first_path ?: "");
}

static void write_limits(struct importer *im, bool lacks_kernel_names)
{
	unsigned lacks = im->call_stacks.lacks;
	scoped(buffer) struct buffer limits = {0};
	add_sentence(&limits, im->booking.is_clock_partial,
		     "CPU time is of user code or the kernel alone, as the clock was recorded.");
	add_sentence(&limits, lacks & LACKS_STACKS,
		     "Samples have no stacks; record with '--call-graph dwarf'.");
	add_sentence(&limits, lacks & LACKS_RULES,
		     "Stacks follow frame pointers, and skip or end at code without them; record "
		     "with '--call-graph dwarf'.");
	add_sentence(&limits, lacks & LACKS_MEMORY,
		     "Some stacks are deeper than perf's copy; record with '--call-graph "
		     "dwarf,65528'.");
	add_sentence(&limits, lacks & LACKS_MOMENT,
		     "Stacks are cut where a precise address may not fit the later registers; "
		     "record with '-e cycles', without 'p' or 'P'.");
	add_sentence(&limits, lacks & LACKS_FILES,
		     "Stacks end at files that were not found; import again with -search-dir.");
	scoped_free char *given = name_files(&im->files.given);
	scoped_free char *on_trust = xasprintf(
		"No build-id proves what -search-dir gave for %s; record with --buildid-mmap.",
		given);
	add_sentence(&limits, im->files.given.count, on_trust);
	add_sentence(&limits, lacks & LACKS_UNWINDER,
		     "Copied stacks of this kind of CPU cannot be unwound; record with "
		     "'--call-graph fp'.");
	add_sentence(
		&limits, lacks_kernel_names,
		"The recorded kernel's names are not at hand; unpack what 'perf archive' makes "
		"on that machine, and import again with it as -search-dir.");
	add_sentence(&limits, im->has_periodless_samples,
		     "Samples without a period count as one event each; record with -P.");
	add_sentence(&limits, !im->start_ns, "Samples have no times; record with -T.");
	add_sentence(&limits, im->file.has_aux_trace, "The hardware trace was left out.");
	if (im->losses.out_of_order)
		buffer_printf(&limits,
			      "%s%" PRIu64 " samples came out of order, and are dated late.",
			      limits.size ? " " : "", im->losses.out_of_order);
	if (limits.size)
		trace_write_info(im->trace, INFO_COLLECTOR_LIMITS, "%s", buffer_text(&limits));
}

static void write_losses(struct importer *im)
{
	const struct losses *losses = &im->losses;
	trace_write_info(im->trace, INFO_LOST_SAMPLES, "%" PRIu64,
			 MAX(losses->in_buffers, losses->summed) + losses->in_hardware);
	trace_write_info(im->trace, INFO_THROTTLES, "%" PRIu64, losses->throttles);
	trace_write_info(im->trace, INFO_LOST_RECORDS, "%" PRIu64,
			 losses->unreadable + im->processes.dropped_mappings);
	if (losses->unreadable)
		perf_file_note_partial(&im->file,
				       "%" PRIu64 " records of the recording are damaged",
				       losses->unreadable);
	if (im->processes.dropped_mappings)
		perf_file_note_partial(
			&im->file,
			"the recording has over %d mappings in a process, or over %d "
			"at once",
			MOST_MAPPINGS_OF_PROCESS, MOST_MAPPINGS);
}

static void warn_of_unproven_files(const struct importer *im)
{
	scoped_free char *files = name_files(&im->files.unproven);
	if (im->files.unproven.count)
		tell(im->plan->listener, MESSAGE_WARNING,
		     "the recording does not tell which build of %s it ran, and no file here is "
		     "known to be the same; import again with that build as -search-dir, or record "
		     "with 'perf record --buildid-mmap'",
		     files);
}

static struct error *error_no_samples(const struct importer *im)
{
	if (im->file.why_partial)
		return error_with_hint(
			error_new("it has no whole sample: %s", im->file.why_partial),
			"copy the file again, or record it again");
	return error_with_hint(
		error_new("it has no samples"),
		"record with 'perf record' for longer, or with an event that occurs");
}

static void importer_connect(struct importer *im)
{
	provenance_init(&im->provenance, &im->file.facts, im->file.main_fd);
	modules_init(&im->modules, im->trace, NULL);
	im->modules.debug_frames = (struct debug_frame_source){find_debug_frame, &im->files.search};
	stacks_init(&im->stacks, &im->modules);
	im->ordering = (struct time_ordering){take_record, im};
	im->files = (struct recorded_files){&im->modules, &im->file.facts, &im->provenance,
					    .search.listener = im->plan->listener};
	im->kernel = (struct recorded_kernel){&im->stacks, &im->files};
	im->processes = (struct recorded_processes){&im->files, im->trace};
	im->call_stacks = (struct call_stacks){&im->stacks, &im->files, &im->kernel};
	im->booking = (struct booking){&im->file.events, im->trace};
}

struct error *import_perf_data(const struct import_plan *plan, int trace_fd)
{
	scoped(importer) struct importer im = {plan};
	TRY(trace_writer_open(trace_fd, &im.trace));
	TRY(perf_file_open(&im.file, plan->fd, plan->folder_fd));
	importer_connect(&im);
	// Finalization warns of a folder that cannot be searched.
	vec_for_each(dir, &plan->search_dirs)
		error_free(search_path_add(&im.files.search, *dir));
	trace_write_info(im.trace, INFO_KELVIN_VERSION, "%s", KELVIN_VERSION);
	trace_write_info(im.trace, INFO_ANALYSIS, "import");
	trace_write_info(im.trace, INFO_COLLECTOR_TYPE, "Imported from perf");

	read_records(&im);
	write_losses(&im);
	if (!im.sample_count)
		return error_no_samples(&im);
	booking_finish(&im.booking);
	jit_names_write(&im.processes, plan->listener);
	write_limits(&im, !recorded_kernel_write_names(&im.kernel));
	recorded_facts_write(&im.file.facts, im.start_ns, im.trace);
	warn_of_unproven_files(&im);
	write_state(&im, TRACE_ENDED, im.file.why_partial);
	return trace_writer_close(take_pointer(&im.trace));
}
