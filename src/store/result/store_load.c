#include "store/result/store.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "store/result/column.h"
#include "store/result/format_1.h"
#include "store/result/sample_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static bool check_field(const struct store_contents *contents, const struct stored_table *table,
			const struct stored_field *field)
{
	struct stored_rows rows = store_rows(contents, table->offset);
	if (field->type != FIELD_PARENT && !field->limit)
		return true;
	size_t limit = field->type == FIELD_INDEX ? store_rows(contents, field->limit).count
						  : field->limit;
	for (size_t row = 0; row < rows.count; row++) {
		uint32_t value;
		memcpy(&value, rows.items + row * table->row_bytes + field->offset, sizeof(value));
		if (field->type == FIELD_PARENT ? value != NO_INDEX && value >= row
						: value >= limit)
			return false;
	}
	return true;
}

static bool unpack_stacks(struct store_contents *contents)
{
	struct profile *profile = &contents->profile;
	scoped_free uint64_t *distances = xcalloc(STACK_CHUNK_ROWS, sizeof(*distances));
	scoped_free uint64_t *frames = xcalloc(STACK_CHUNK_ROWS, sizeof(*frames));
	vec_push(&profile->stacks, (struct stack){NO_INDEX, NO_INDEX});
	if (!profile->frames.count || contents->stack_chunks.count > MOST_STACKS / STACK_CHUNK_ROWS)
		return false;
	vec_for_each(chunk, &contents->stack_chunks) {
		if (!unpack_column(&chunk->parents, chunk->rows, UINT32_MAX, distances) ||
		    !unpack_column(&chunk->frames, chunk->rows, profile->frames.count - 1, frames))
			return false;
		for (size_t row = 0; row < chunk->rows; row++) {
			if (!distances[row] || distances[row] > profile->stacks.count)
				return false;
			vec_push(&profile->stacks,
				 (struct stack){(uint32_t)(profile->stacks.count - distances[row]),
						(uint32_t)frames[row]});
		}
	}
	return profile->stacks.count >= RESERVED_STACKS;
}

static bool check_table(const struct store_contents *contents, const struct stored_table *table)
{
	for (const struct stored_field *field = table->fields; field->name; field++) {
		if (!check_field(contents, table, field))
			return false;
	}
	return true;
}

static bool check_scopes(const struct profile *profile)
{
	vec_for_each(scope, &profile->scopes) {
		if ((scope->parent == NO_INDEX) != (scope->type == SCOPE_FUNCTION))
			return false;
	}
	return true;
}

static bool check_streams(const struct profile *profile)
{
	vec_for_each(stream, &profile->streams) {
		bool is_time = stream->timing != TIMING_INSTANT && stream->timing < TIMINGS;
		if (is_time && stream->unit != UNIT_NANOSECONDS && stream->unit < UNITS)
			return false;
	}
	const struct stream *cpu = &profile->streams.items[STREAM_OF_CPU_TIME];
	return cpu && stream_is_lead(cpu) && cpu->unit == UNIT_NANOSECONDS &&
	       cpu->timing == TIMING_ENDS;
}

// Returns the part that is wrong, or NULL.
static const char *find_inconsistency(struct store_contents *contents)
{
	const struct profile *profile = &contents->profile;
	for (const struct stored_table *table = store_tables; table->name; table++) {
		if (!check_table(contents, table))
			return table->name;
	}
	if (!check_scopes(profile))
		return "scopes";
	vec_for_each(process, &profile->processes) {
		if (process->rank > profile->ranks.count)
			return "processes";
	}
	uint64_t reached_ns[INTERVAL_MARK + 1] = {0};
	vec_for_each(interval, &profile->intervals) {
		if (interval->begin_ns < reached_ns[interval->type] ||
		    interval->end_ns < interval->begin_ns)
			return "intervals";
		reached_ns[interval->type] = interval->end_ns;
	}
	if (profile->events.count > MOST_EVENTS)
		return "events";
	if (!check_streams(profile))
		return "streams";
	for (size_t i = 0; i < profile->label_values.count; i++) {
		if (profile->label_values.items[i].label >= (i ? profile->labels.count : 1))
			return "label_values";
	}
	if (!unpack_stacks(contents))
		return "stacks";
	return contents->headers.count == 1 ? NULL : "result";
}

// Whether queries can work with it, beside the streams that the profile has so far. `measures`
// counts those of each one's companions.
static bool admit_stream(const struct profile *profile, const struct stream *stream,
			 uint8_t measures[static MOST_STREAMS])
{
	if (stream->unit >= UNITS || stream->timing >= TIMINGS ||
	    profile->streams.count == MOST_STREAMS)
		return false;
	if (stream_is_lead(stream))
		return true;
	const struct stream *lead = profile_stream(profile, stream->beside);
	if (!lead || !stream_is_lead(lead))
		return false;
	uint8_t *taken = &measures[lead - profile->streams.items], own = *stream->count ? 2 : 1;
	bool fits = *taken + own <= MOST_COMPANION_MEASURES;
	*taken += fits ? own : 0;
	return fits;
}

// A newer Kelvin may have units, timings or numbers of streams that this one cannot show.
static void skip_unknown_streams(struct table_loader *loader)
{
	struct profile *profile = &loader->contents->profile;
	size_t count = profile->streams.count;
	scoped_free uint32_t *kept_as = xcalloc(count, sizeof(*kept_as));
	uint8_t measures[MOST_STREAMS] = {0};
	profile->streams.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct stream stream = profile->streams.items[i];
		if (!profile_label(profile, stream.label))
			stream.label = profile_text(profile, "");
		if (admit_stream(profile, &stream, measures)) {
			kept_as[i] = (uint32_t)vec_push(&profile->streams, stream);
		} else {
			note_skipped(loader, "stream", stream.name);
			sample_table_deinit(&stream.samples);
		}
	}
	vec_for_each(event, &profile->events)
		event->stream = kept_as[event->stream];
}

static uint64_t known_value(void *context, uint64_t value)
{
	const struct profile *profile = context;
	return profile->label_values.items[value].label < MOST_LABELS ? value : 0;
}

// Their values keep their places, but no sample has one any more.
static struct error *skip_surplus_labels(struct table_loader *loader)
{
	struct profile *profile = &loader->contents->profile;
	if (profile->labels.count <= MOST_LABELS)
		return NULL;
	while (profile->labels.count > MOST_LABELS)
		note_skipped(loader, "label", profile->labels.items[--profile->labels.count].key);
	vec_for_each(stream, &profile->streams) {
		for (unsigned i = 0; i < LABELS_OF_SAMPLE; i++)
			TRY(samples_map_column(profile, &stream->samples, COLUMN_LABEL + i,
					       known_value, profile));
	}
	vec_for_each(value, &profile->label_values) {
		if (value->label >= MOST_LABELS)
			*value = profile->label_values.items[0];
	}
	return NULL;
}

static struct error *check_format(const struct result_folder *folder, const struct buffer *image,
				  uint32_t *format)
{
	enum { FORMAT_OFFSET = 60 }; // of SQLite's user_version
	struct reader in = reader_of(image->data, image->size);
	reader_take(&in, FORMAT_OFFSET);
	*format = __builtin_bswap32(reader_le32(&in));
	reader_le32(&in);
	if (__builtin_bswap32(reader_le32(&in)) != STORE_APPLICATION_ID || !*format)
		return error_damaged_result("header");
	if (*format <= STORE_FORMAT)
		return NULL;
	struct error *err = error_new("the result %s has format %u, and this Kelvin reads up to %d",
				      folder->path, *format, STORE_FORMAT);
	err->errnum = ENOTSUP;
	return error_with_hint(err, "open it with a newer Kelvin, or remove its " RESULT_DATABASE
				    " to have that rebuilt from the trace");
}

static struct error *read_image(const struct result_folder *folder, struct buffer *image)
{
	scoped_fd int fd = result_file_open(folder, RESULT_DATABASE, O_RDONLY);
	struct stat status = {0};
	int errnum = fd < 0 || fstat(fd, &status) ? errno : 0;
	if (!errnum && (uint64_t)status.st_size > MOST_DATABASE_BYTES)
		return error_new("%s/" RESULT_DATABASE " is over the limit of %d GiB", folder->path,
				 (int)(MOST_DATABASE_BYTES >> 30));
	if (!errnum)
		errnum = read_to_end(fd, (size_t)status.st_size, image);
	return errnum ? error_result_file(folder, RESULT_DATABASE, errnum) : NULL;
}

// A column without a checksum must be absent: the Kelvin that wrote the database did not know it.
static bool is_as_written(const struct store_contents *contents, const struct stored_table *table,
			  const struct stored_field *field, bool is_present)
{
	vec_for_each(listed, &contents->checksums) {
		if (strcmp(listed->table_name, table->name) == 0 &&
		    strcmp(listed->column_name, field->name) == 0)
			return listed->checksum == column_checksum(contents, table, field);
	}
	return !is_present;
}

static struct error *load_tables(struct table_loader *loader)
{
	for (const struct stored_table *table = store_tables; table->name; table++) {
		uint32_t present;
		if (!load_table(loader, table, &present))
			return error_damaged_result(table->name);
		bool is_intact = table != store_tables || present;
		for (size_t i = 0; table != store_tables && table->fields[i].name; i++)
			is_intact &= is_as_written(loader->contents, table, &table->fields[i],
						   present >> i & 1);
		loader->is_changed |= !is_intact;
		if (!is_intact && !present)
			loader->lost_table = table->name;
	}
	profile_add_defaults(&loader->contents->profile);
	return note_unknown_tables(loader) ? NULL : error_damaged_result("header");
}

// Nothing is checked yet.
static struct error *load_contents(const struct result_folder *folder, struct table_loader *loader)
{
	scoped(buffer) struct buffer image = {0};
	uint32_t format;
	TRY(read_image(folder, &image));
	TRY(check_format(folder, &image, &format));
	scoped_database sqlite3 *database = NULL;
	if (!open_database_to_read(&database, &image))
		return error_damaged_result("header");
	loader->database = database;
	loader->spare_bytes = (int64_t)image.size;
	return format == STORE_FORMAT ? load_tables(loader) : load_format_1(loader);
}

static void table_loader_deinit(struct table_loader *loader)
{
	vec_for_each(chunk, &loader->contents->sample_chunks)
		sample_chunk_deinit(&chunk->samples);
	profile_deinit(&loader->contents->profile);
	store_contents_deinit(loader->contents);
	buffer_deinit(&loader->skipped);
}

struct error *store_load(const struct result_folder *folder, struct profile *profile,
			 uint64_t *trace_bytes)
{
	*profile = (struct profile){0};
	struct store_contents contents = {0};
	scoped(table_loader) struct table_loader loader = {.contents = &contents};
	TRY(load_contents(folder, &loader));
	const char *wrong = find_inconsistency(&contents);
	if (loader.is_changed)
		wrong = loader.lost_table ?: wrong ?: "checksum";
	if (wrong)
		return error_damaged_result(wrong);

	struct profile *loaded = &contents.profile;
	vec_for_each(chunk, &contents.sample_chunks)
		vec_push(&loaded->streams.items[chunk->stream].samples.chunks, chunk->samples);
	contents.sample_chunks.count = 0;
	TRY(profile_deal_samples(loaded));
	TRY(skip_surplus_labels(&loader));
	skip_unknown_streams(&loader);
	if (loader.skipped_count)
		profile_set_info(loaded, INFO_UNKNOWN_PARTS, buffer_text(&loader.skipped));
	loaded->elapsed_ns = contents.headers.items[0].elapsed_ns;
	*trace_bytes = contents.headers.items[0].trace_bytes;
	*profile = *loaded;
	*loaded = (struct profile){0};
	return NULL;
}

static bool check_code(struct store_contents *contents)
{
	static const char *const names[] = {"modules", "functions",   "scopes",
					    "frames",  "code_ranges", "omitted_code"};
	struct profile *profile = &contents->profile;
	if (!profile->code_chunks.count)
		profile->code_ranges.count = 0;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (!check_table(contents, store_table_named(names[i])))
			return false;
	}
	return profile->frames.count && check_scopes(profile);
}

// After any other damage, nothing would tell a changed name from a true one.
void store_load_code(const struct result_folder *folder, struct profile *profile)
{
	*profile = (struct profile){0};
	struct store_contents contents = {0};
	scoped(table_loader) struct table_loader loader = {.contents = &contents};
	scoped_error struct error *err = load_contents(folder, &loader);
	if (err || !loader.lost_table || !check_code(&contents))
		return;
	*profile = contents.profile;
	contents.profile = (struct profile){0};
}
