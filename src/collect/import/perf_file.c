#include "collect/import/perf_file.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define MAGIC "PERFILE2"
#define COPY_NAME "import.tmp"

enum { MAGIC_BYTES = 8, PIPE_HEADER_BYTES = 16, MOST_SECTION_BYTES = 1 << 26 };
enum { MOST_PARTS = 4096, RECORDS_IN_TURN = 64 };

struct file_section {
	uint64_t offset, size;
};

struct file_header {
	char magic[MAGIC_BYTES];
	uint64_t size, entry_bytes;
	struct file_section events, records, unused;
	uint64_t features[FEATURES / 64];
};
_Static_assert(sizeof(struct file_header) == 104, "this layout is perf's");

void perf_file_deinit(struct perf_file *file)
{
	recorded_events_deinit(&file->events);
	recorded_facts_deinit(&file->facts);
	vec_for_each(part, &file->parts)
		record_stream_deinit(&part->stream);
	vec_for_each(fd, &file->own_fds)
		close(*fd);
	vec_deinit(&file->parts);
	vec_deinit(&file->own_fds);
	free(file->why_partial);
}

void perf_file_note_partial(struct perf_file *file, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	if (!file->why_partial)
		file->why_partial = xvasprintf(format, args);
	va_end(args);
}

static struct error *error_bad_header(void)
{
	return error_with_hint(error_new("its header is cut short or damaged"),
			       "copy the file again, or record it again");
}

static bool read_section(const struct perf_file *file, struct file_section section,
			 struct buffer *out)
{
	if (section.size > MOST_SECTION_BYTES)
		return false;
	out->size = 0;
	uint8_t *into = buffer_reserve(out, section.size + 1);
	out->size = section.size;
	return read_at(file->parts.items->stream.input.fd, into, section.size, section.offset);
}

static struct error *read_events(struct perf_file *file, const struct file_header *header)
{
	scoped(buffer) struct buffer entries = {0}, ids = {0};
	if (header->entry_bytes < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
	    !read_section(file, header->events, &entries))
		return error_bad_header();
	for (struct reader in = reader_of(entries.data, entries.size); in.left;) {
		struct reader attributes =
			reader_slice(&in, header->entry_bytes - sizeof(struct file_section));
		struct file_section section = {.offset = reader_le64(&in)};
		section.size = reader_le64(&in);
		if (in.overrun || !read_section(file, section, &ids))
			return error_bad_header();
		TRY(recorded_events_add(&file->events, attributes, reader_of(ids.data, ids.size)));
	}
	return NULL;
}

static void take_feature(struct perf_file *file, uint64_t feature, struct reader in)
{
	if (feature == FEATURE_EVENT_NAMES)
		recorded_events_take_names(&file->events, in);
	else
		recorded_facts_take(&file->facts, feature, in);
}

static bool has_feature(const struct file_header *header, unsigned feature)
{
	return header->features[feature / 64] >> feature % 64 & 1;
}

// A table of sections follows the records, with an entry for each feature that the header has.
// Returns whether all that are needed were there.
static bool read_features(struct perf_file *file, const struct file_header *header)
{
	scoped(buffer) struct buffer contents = {0};
	uint64_t entry = header->records.offset + header->records.size;
	bool is_whole = true;
	for (unsigned feature = 0; feature < FEATURES; feature++) {
		struct file_section section;
		if (!has_feature(header, feature))
			continue;
		if (!read_at(file->parts.items->stream.input.fd, &section, sizeof(section), entry))
			return false;
		entry += sizeof(section);
		if (feature != FEATURE_EVENT_NAMES && !recorded_facts_want(feature))
			continue;
		if (read_section(file, section, &contents))
			take_feature(file, feature, reader_of(contents.data, contents.size));
		else
			is_whole = false;
	}
	return is_whole;
}

static struct record_stream *add_part(struct perf_file *file, int fd)
{
	vec_push(&file->parts, (struct perf_part){{.input.fd = fd, .end = UINT64_MAX}});
	return &vec_last(&file->parts).stream;
}

// Returns -1 with errno set.
static int open_in_folder(struct perf_file *file, int folder_fd, const char *name)
{
	scoped_free char *path = xasprintf("/proc/self/fd/%d/%s", folder_fd, name);
	int fd = open_regular(path);
	if (fd >= 0)
		vec_push(&file->own_fds, fd);
	return fd;
}

// With --threads, perf writes a folder: "data" has the header, and each thread a part of its own.
static struct error *open_other_parts(struct perf_file *file, int folder_fd)
{
	for (unsigned number = 0; number <= MOST_PARTS; number++) {
		scoped_free char *name = xasprintf("data.%u", number);
		int fd = open_in_folder(file, folder_fd, name);
		struct stat status;
		if (fd < 0 || fstat(fd, &status))
			return errno == ENOENT ? NULL
					       : error_from_errno(errno, "cannot read %s", name);
		add_part(file, fd);
		file->total_bytes += (uint64_t)status.st_size;
	}
	return error_with_hint(error_new("it has more than %d parts", MOST_PARTS),
			       "record with --threads=numa");
}

// The file form has its build-ids and names at the end, so one that comes through a pipe is copied.
static struct error *make_seekable(struct perf_file *file, struct input *input, int scratch_fd)
{
	if (lseek(input->fd, 0, SEEK_CUR) == (off_t)input->window.buffer.size)
		return NULL;
	int fd = openat(scratch_fd, COPY_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int errnum =
		fd < 0 || unlinkat(scratch_fd, COPY_NAME, 0) ? errno : input_copy_rest(input, fd);
	if (fd >= 0)
		vec_push(&file->own_fds, fd);
	if (errnum)
		return error_with_hint(error_from_errno(errnum, "cannot keep a copy of it"),
				       "give -import the file itself, or free some space");
	input->fd = fd;
	return NULL;
}

// A file that is cut short is read as far as it goes, without the features that follow its records.
static struct error *open_file_form(struct perf_file *file, bool is_in_folder)
{
	struct record_stream *stream = &file->parts.items->stream;
	struct file_header header;
	struct stat status;
	if (!read_at(stream->input.fd, &header, sizeof(header), 0) ||
	    fstat(stream->input.fd, &status) || header.size < sizeof(header) ||
	    header.records.offset > (uint64_t)status.st_size ||
	    !input_seek(&stream->input, header.records.offset))
		return error_bad_header();
	if (has_feature(&header, FEATURE_FOLDER) && !is_in_folder)
		return error_with_hint(error_new("it is one part of a recording"),
				       "give -import the folder that holds it");
	TRY(read_events(file, &header));

	uint64_t present = (uint64_t)status.st_size - header.records.offset;
	file->total_bytes = present;
	// perf fills the size in only as it finishes.
	if (!header.records.size) {
		if (present)
			perf_file_note_partial(file, "perf was killed before it finished the "
						     "recording, or is still running");
	} else if (header.records.size > present) {
		perf_file_note_partial(file,
				       "the recording is cut short, with %" PRIu64
				       " of its %" PRIu64 " bytes of records",
				       present, header.records.size);
	} else {
		stream->end = header.records.offset + header.records.size;
		if (!read_features(file, &header))
			perf_file_note_partial(file, "the end of the recording, with its build-ids "
						     "and names, is cut short or damaged");
	}
	return NULL;
}

static struct error *read_magic(struct input *input, bool *is_pipe_form)
{
	const uint8_t *start = input_peek(input, PIPE_HEADER_BYTES);
	if (input->errnum)
		return error_from_errno(input->errnum, "cannot read it");
	if (start && memcmp(start, "2ELIFREP", MAGIC_BYTES) == 0)
		return error_with_hint(error_new("it is from a big-endian machine"),
				       "read it with 'perf report'");
	if (!start || memcmp(start, MAGIC, MAGIC_BYTES) != 0)
		return error_with_hint(
			error_new(input->window.buffer.size ? "it is not a perf.data file"
							    : "it is empty"),
			"give -import what 'perf record' wrote, unpacked if it is in an archive");
	struct reader size = reader_of(start + MAGIC_BYTES, sizeof(uint64_t));
	*is_pipe_form = reader_le64(&size) == PIPE_HEADER_BYTES;
	return NULL;
}

struct error *perf_file_open(struct perf_file *file, int fd, int scratch_fd)
{
	struct stat status;
	bool is_folder = fstat(fd, &status) == 0 && S_ISDIR(status.st_mode), is_pipe_form = false;
	file->main_fd = is_folder ? open_in_folder(file, fd, "data") : fd;
	if (file->main_fd < 0)
		return error_with_hint(error_from_errno(errno, "cannot read 'data' in that folder"),
				       "name the file or folder that 'perf record' wrote");
	struct record_stream *stream = add_part(file, file->main_fd);
	TRY(read_magic(&stream->input, &is_pipe_form));
	if (is_pipe_form) {
		stream->pending_bytes = PIPE_HEADER_BYTES;
		return NULL;
	}
	TRY(make_seekable(file, &stream->input, scratch_fd));
	TRY(open_file_form(file, is_folder));
	return is_folder ? open_other_parts(file, fd) : NULL;
}

// The pipe form has no header to go back to, and says in records what the file form has there.
static struct error *take_description(struct perf_file *file, const struct perf_record *record)
{
	struct reader in = record_reader(record);
	if (record->type == RECORD_ATTRIBUTES) {
		struct reader start = in;
		reader_le32(&start);
		struct reader attributes =
			reader_slice(&in, reader_le32(&start) ?: PERF_ATTR_SIZE_VER0);
		return recorded_events_add(&file->events, attributes, in);
	}
	if (record->type == RECORD_FEATURE) {
		uint64_t feature = reader_le64(&in);
		take_feature(file, feature, in);
	} else if (record->type == RECORD_BUILD_ID) {
		recorded_facts_take_build_id(&file->facts, record, true);
	} else if (record->type == RECORD_EVENT_UPDATE) {
		recorded_events_update(&file->events, in);
	} else if (record->type == RECORD_AUX_TRACE) {
		file->has_aux_trace = true;
	}
	return NULL;
}

// The part that is furthest behind goes next, so that little has to wait to be put in order.
static struct perf_part *choose_part(struct perf_file *file)
{
	struct perf_part *best = &file->parts.items[file->current];
	if (!best->has_ended && (!file->current || file->turn_left--))
		return best;
	vec_for_each(part, &file->parts) {
		if (!part->has_ended && (best->has_ended || part->latest_ns < best->latest_ns))
			best = part;
	}
	file->current = (size_t)(best - file->parts.items);
	file->turn_left = RECORDS_IN_TURN;
	return best->has_ended ? NULL : best;
}

static void end_part(struct perf_file *file, struct perf_part *part, const char *fault)
{
	scoped_free char *name = file->current ? xasprintf("data.%zu", file->current - 1) : NULL;
	part->has_ended = true;
	if (fault)
		perf_file_note_partial(file, "%s was read up to byte %" PRIu64 ", where %s",
				       name ?: "the recording", part->stream.input.offset, fault);
}

bool perf_file_next(struct perf_file *file, struct timed_record *timed)
{
	struct perf_record *record = &timed->record;
	for (struct perf_part *part; (part = choose_part(file));) {
		uint64_t offset = part->stream.input.offset;
		if (!record_stream_next(&part->stream, record)) {
			end_part(file, part, part->stream.fault);
			continue;
		}
		file->read_bytes += part->stream.input.offset - offset;
		// A round of one part says nothing of how far the others have come.
		if (record->type == RECORD_END_OF_ROUND && file->parts.count == 1)
			return true;
		if (record->type < FIRST_TOOL_RECORD) {
			const struct recorded_event *event =
				recorded_event_of(&file->events, record);
			timed->time_ns = event ? recorded_event_time(event, record) : 0;
			part->latest_ns = MAX(part->latest_ns, timed->time_ns);
			return true;
		}
		scoped_error struct error *err = take_description(file, record);
		if (err)
			end_part(file, part, err->message);
	}
	return false;
}
