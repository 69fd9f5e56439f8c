#include "store/result/store.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "store/result/column.h"
#include "store/result/packed_table.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct loader {
	sqlite3 *database;
	struct store_contents *contents;
	// A hostile file can list one page many times, so no more may come out than it has bytes.
	int64_t spare_bytes;
	const char *missing_table; // which reads as empty: the checksum tells if it was
};

static bool load_field(struct loader *loader, sqlite3_stmt *select, int place,
		       const struct field *field, void *value)
{
	if (field->type == FIELD_TEXT || field->type == FIELD_BLOB) {
		const void *bytes = sqlite3_column_blob(select, place);
		size_t size = (size_t)sqlite3_column_bytes(select, place);
		struct intern_pool *strings = &loader->contents->profile.strings;
		loader->spare_bytes -= (int64_t)size;
		if (field->type == FIELD_BLOB) {
			buffer_append(value, bytes, size);
			return true;
		}
		uint32_t number = intern_bytes(strings, bytes, size);
		*(const char **)value = strings->entries.items[number].bytes;
		return strlen(*(const char **)value) == size;
	}
	loader->spare_bytes--;
	bool none =
		field->type == FIELD_PARENT && sqlite3_column_type(select, place) == SQLITE_NULL;
	uint64_t number = none ? NO_INDEX : (uint64_t)sqlite3_column_int64(select, place);
	if (field->type == FIELD_U64 || field->type == FIELD_CHECKSUM) {
		*(uint64_t *)value = number;
		return true;
	}
	*(uint32_t *)value = (uint32_t)number;
	return number <= UINT32_MAX;
}

static uint8_t *add_rows(struct rows *rows, const struct table *table, size_t count)
{
	rows->items = vec_grow(rows->items, &rows->capacity, rows->count + count, table->row_bytes);
	uint8_t *first = rows->items + rows->count * table->row_bytes;
	rows->count += count;
	return memset(first, 0, count * table->row_bytes);
}

static bool load_row(struct loader *loader, sqlite3_stmt *select, const struct table *table,
		     struct rows *rows)
{
	uint8_t *row = add_rows(rows, table, 1);
	int place = 0;
	for (const struct field *field = table->fields; field->name; field++) {
		if (!load_field(loader, select, ++place, field, row + field->offset))
			return false;
	}
	return true;
}

static bool load_chunk(struct loader *loader, sqlite3_stmt *select, const struct table *table,
		       struct rows *rows)
{
	int place = 1;
	uint64_t count = (uint64_t)sqlite3_column_int64(select, place);
	if (count > PACKED_CHUNK_ROWS || rows->count + count > MOST_PACKED_ROWS)
		return false;
	uint8_t *first = add_rows(rows, table, count);
	for (const struct field *field = table->fields; field->name; field++) {
		scoped(buffer) struct buffer packed = {0};
		load_field(loader, select, ++place, &(struct field){.type = FIELD_BLOB}, &packed);
		if (!unpack_field(table, field, &packed, &loader->contents->profile.strings, first,
				  count))
			return false;
	}
	return true;
}

static bool load_table(struct loader *loader, const struct table *table)
{
	scoped(buffer) struct buffer query = {0};
	buffer_printf(&query, "SELECT rowid%s", table->is_packed ? ", rows" : "");
	for (const struct field *field = table->fields; field->name; field++)
		buffer_printf(&query, ", %s", field->name);
	buffer_printf(&query, " FROM %s NOT INDEXED", table->name);
	scoped_statement sqlite3_stmt *select = NULL;
	if (sqlite3_prepare_v2(loader->database, buffer_text(&query), -1, &select, NULL)) {
		if (!strstr(sqlite3_errmsg(loader->database), "no such table"))
			return false;
		loader->missing_table = table->name;
		return true;
	}

	struct rows rows = {0};
	bool valid = true;
	int status = SQLITE_DONE;
	for (int64_t id = 0; valid && (status = sqlite3_step(select)) == SQLITE_ROW; id++)
		valid = sqlite3_column_int64(select, 0) == id &&
			(table->is_packed ? load_chunk : load_row)(loader, select, table, &rows) &&
			loader->spare_bytes >= 0;
	memcpy((char *)loader->contents + table->offset, &rows, sizeof(rows));
	return valid && status == SQLITE_DONE;
}

static bool check_field(const struct store_contents *contents, const struct table *table,
			const struct field *field)
{
	struct rows rows = store_rows(contents, table->offset);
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

static bool check_table(const struct store_contents *contents, const struct table *table)
{
	for (const struct field *field = table->fields; field->name; field++) {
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

// Returns the part that is wrong, or NULL.
static const char *find_inconsistency(struct store_contents *contents)
{
	const struct profile *profile = &contents->profile;
	for (const struct table *table = store_tables; table->name; table++) {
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
	uint64_t next_chunk = 0;
	vec_for_each(event, &profile->events) {
		if (event->first_chunk != next_chunk)
			return "events";
		next_chunk += event->chunk_count;
	}
	if (next_chunk != profile->event_chunks.count || profile->events.count > MOST_EVENTS)
		return "events";
	if (!profile->span_names.count)
		return "span_names";
	if (!profile->sync_objects.count)
		return "sync_objects";
	if (!unpack_stacks(contents))
		return "stacks";
	if (contents->headers.count != 1 ||
	    contents->headers.items[0].checksum != store_checksum(contents))
		return "checksum";
	return NULL;
}

// A result's schema is as untrusted as its rows: reading a table must run nothing that it defines.
static int allow_reading_alone(void *context, int action, const char *table, const char *column,
			       const char *database, const char *view)
{
	(void)context, (void)table, (void)column, (void)database;
	return !view && (action == SQLITE_SELECT || action == SQLITE_READ) ? SQLITE_OK
									   : SQLITE_DENY;
}

static bool open_image(sqlite3 **database, const struct buffer *image)
{
	return open_database(database) &&
	       !sqlite3_deserialize(*database, "main", image->data, (int64_t)image->size,
				    (int64_t)image->size, SQLITE_DESERIALIZE_READONLY) &&
	       !sqlite3_db_config(*database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) &&
	       !sqlite3_db_config(*database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) &&
	       !sqlite3_drop_modules(*database, NULL) &&
	       !sqlite3_exec(*database, "PRAGMA cell_size_check = ON", NULL, NULL, NULL) &&
	       !sqlite3_set_authorizer(*database, allow_reading_alone, NULL);
}

static struct error *check_format(const struct result_folder *folder, const struct buffer *image)
{
	enum { FORMAT_OFFSET = 60 }; // of SQLite's user_version
	struct reader in = reader_of(image->data, image->size);
	reader_take(&in, FORMAT_OFFSET);
	uint32_t format = __builtin_bswap32(reader_le32(&in));
	reader_le32(&in);
	if (__builtin_bswap32(reader_le32(&in)) != STORE_APPLICATION_ID || !format)
		return error_damaged_result("header");
	if (format <= STORE_FORMAT)
		return NULL;
	struct error *err = error_new("the result %s has format %u, and this Kelvin reads up to %d",
				      folder->path, format, STORE_FORMAT);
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
	return errnum ? error_result_file(folder, RESULT_DATABASE, errnum)
		      : check_format(folder, image);
}

// Gives the name of a table that is missing, or NULL. Nothing is checked yet.
static struct error *load_contents(const struct result_folder *folder,
				   struct store_contents *contents, const char **missing_table)
{
	scoped(buffer) struct buffer image = {0};
	TRY(read_image(folder, &image));
	scoped_database sqlite3 *database = NULL;
	if (!open_image(&database, &image))
		return error_damaged_result("header");
	struct loader loader = {database, contents, (int64_t)image.size};
	for (const struct table *table = store_tables; table->name; table++) {
		if (!load_table(&loader, table))
			return error_damaged_result(table->name);
	}
	*missing_table = loader.missing_table;
	return NULL;
}

struct error *store_load(const struct result_folder *folder, struct profile *profile,
			 uint64_t *trace_bytes)
{
	*profile = (struct profile){0};
	scoped(store_contents) struct store_contents contents = {0};
	const char *missing_table = NULL, *wrong;
	struct error *err = load_contents(folder, &contents, &missing_table);
	if (!err && (wrong = find_inconsistency(&contents)))
		err = error_damaged_result(missing_table ?: wrong);
	if (err || !contents.headers.items) {
		profile_deinit(&contents.profile);
		return err;
	}
	*profile = contents.profile;
	profile->elapsed_ns = contents.headers.items[0].elapsed_ns;
	*trace_bytes = contents.headers.items[0].trace_bytes;
	return NULL;
}

static bool check_code(struct store_contents *contents)
{
	static const char *const names[] = {"modules", "functions", "scopes", "frames",
					    "code_ranges"};
	struct profile *profile = &contents->profile;
	if (!profile->code_chunks.count)
		profile->code_ranges.count = 0;
	for (const struct table *table = store_tables; table->name; table++) {
		for (size_t i = 0; i < COUNT_OF(names); i++) {
			if (strcmp(table->name, names[i]) == 0 && !check_table(contents, table))
				return false;
		}
	}
	return profile->frames.count && check_scopes(profile);
}

// After any other damage, nothing would tell a changed name from a true one.
void store_load_code(const struct result_folder *folder, struct profile *profile)
{
	scoped(store_contents) struct store_contents contents = {0};
	const char *missing_table = NULL;
	error_free(load_contents(folder, &contents, &missing_table));
	bool is_usable = missing_table && check_code(&contents);
	*profile = is_usable ? contents.profile : (struct profile){0};
	if (!is_usable)
		profile_deinit(&contents.profile);
}
