#include "store/result/store.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "store/result/column.h"
#include "store/result/packed_table.h"

#include <assert.h>

// Each table takes at least a page, but the smallest pages waste more between rows.
static int page_bytes(const struct profile *profile)
{
	enum { FEW_FRAMES = 4096, FEW_SAMPLES = 1 << 16 };
	return profile->frames.count < FEW_FRAMES && profile_count_samples(profile) < FEW_SAMPLES
		       ? 512
		       : 1024;
}

static void pack_stacks(struct store_contents *contents)
{
	const struct profile *profile = &contents->profile;
	scoped(buffer) struct buffer parents = {0};
	scoped(buffer) struct buffer frames = {0};
	for (size_t first = STACK_ROOT + 1; first < profile->stacks.count;
	     first += STACK_CHUNK_ROWS) {
		struct stack_chunk chunk = {
			(uint32_t)MIN(profile->stacks.count - first, (size_t)STACK_CHUNK_ROWS)};
		parents.size = frames.size = 0;
		for (size_t stack = first; stack < first + chunk.rows; stack++) {
			buffer_uleb(&parents, stack - profile->stacks.items[stack].parent);
			buffer_uleb(&frames, profile->stacks.items[stack].frame);
		}
		pack_bytes(&parents, &chunk.parents);
		pack_bytes(&frames, &chunk.frames);
		if (profile->stacks.count <= 2 * STACK_CHUNK_ROWS) {
			repack_tightly(&chunk.parents);
			repack_tightly(&chunk.frames);
		}
		vec_push(&contents->stack_chunks, chunk);
	}
}

static int bind_field(sqlite3_stmt *insert, int place, const struct stored_field *field,
		      const void *value)
{
	const struct buffer *blob = value;
	switch (field->type) {
	case FIELD_U64:
		return sqlite3_bind_int64(insert, place, *(const int64_t *)value);
	case FIELD_TEXT:
		return sqlite3_bind_text(insert, place, *(const char *const *)value, -1,
					 SQLITE_STATIC);
	case FIELD_BLOB:
		return sqlite3_bind_blob64(insert, place, blob->data, blob->size, SQLITE_STATIC);
	default:
		return field->type == FIELD_PARENT && *(const uint32_t *)value == NO_INDEX
			       ? sqlite3_bind_null(insert, place)
			       : sqlite3_bind_int64(insert, place, *(const uint32_t *)value);
	}
}

static bool create_table(sqlite3 *database, const struct stored_table *table, sqlite3_stmt **insert)
{
	scoped(buffer) struct buffer create = {0};
	scoped(buffer) struct buffer fill = {0};
	buffer_printf(&create, "CREATE TABLE %s(id INTEGER PRIMARY KEY", table->name);
	buffer_printf(&fill, "INSERT INTO %s VALUES (?", table->name);
	if (table->is_packed) {
		buffer_printf(&create, ",rows INT");
		buffer_printf(&fill, ", ?");
	}
	for (const struct stored_field *field = table->fields; field->name; field++) {
		const char *type = field->type == FIELD_TEXT ? "TEXT" : "INT";
		buffer_printf(&create, ",%s %s", field->name,
			      table->is_packed || field->type == FIELD_BLOB ? "BLOB" : type);
		buffer_printf(&fill, ", ?");
	}
	buffer_printf(&create, ")");
	buffer_printf(&fill, ")");
	return !sqlite3_exec(database, buffer_text(&create), NULL, NULL, NULL) &&
	       !sqlite3_prepare_v2(database, buffer_text(&fill), -1, insert, NULL);
}

static int bind_row(sqlite3_stmt *insert, const struct stored_table *table, const uint8_t *row)
{
	int place = 1, failure = 0;
	for (const struct stored_field *field = table->fields; field->name; field++)
		failure |= bind_field(insert, ++place, field, row + field->offset);
	return failure;
}

static int bind_chunk(sqlite3_stmt *insert, const struct stored_table *table, const uint8_t *rows,
		      size_t count)
{
	scoped(buffer) struct buffer packed = {0};
	int place = 2, failure = sqlite3_bind_int64(insert, place, (int64_t)count);
	for (const struct stored_field *field = table->fields; field->name; field++) {
		pack_field(table, field, rows, count, &packed);
		failure |= sqlite3_bind_blob64(insert, ++place, packed.data, packed.size,
					       SQLITE_TRANSIENT);
	}
	return failure;
}

static bool save_table(sqlite3 *database, const struct stored_table *table, struct stored_rows rows)
{
	scoped_statement sqlite3_stmt *insert = NULL;
	bool saved = create_table(database, table, &insert);
	size_t step = table->is_packed ? PACKED_CHUNK_ROWS : 1;
	for (size_t row = 0; saved && row < rows.count; row += step) {
		const uint8_t *first = rows.items + row * table->row_bytes;
		int failure = table->is_packed ? bind_chunk(insert, table, first,
							    MIN(step, rows.count - row))
					       : bind_row(insert, table, first);
		saved = !failure && !sqlite3_bind_int64(insert, 1, (int64_t)(row / step)) &&
			sqlite3_step(insert) == SQLITE_DONE && !sqlite3_reset(insert);
	}
	return saved;
}

// Shows the values of "sync-object" as `sync_objects`, for users: Kelvin reads no view.
static bool create_view(sqlite3 *database, const struct label *label, size_t index)
{
	char *create = sqlite3_mprintf(
		"CREATE VIEW IF NOT EXISTS \"%ws\" AS SELECT id, type, name, frame, address, "
		"type_name FROM label_values WHERE label = %d OR id = 0",
		label->key, (int)index);
	for (char *dash = create; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	bool created = create && !sqlite3_exec(database, create, NULL, NULL, NULL);
	sqlite3_free(create);
	return created;
}

static bool save_contents(sqlite3 *database, const struct store_contents *contents)
{
	scoped_free char *start =
		xasprintf("PRAGMA page_size = %d; BEGIN; "
			  "PRAGMA application_id = %d; PRAGMA user_version = %d",
			  page_bytes(&contents->profile), STORE_APPLICATION_ID, STORE_FORMAT);
	bool saved = !sqlite3_exec(database, start, NULL, NULL, NULL);
	for (const struct stored_table *table = store_tables; saved && table->name; table++)
		saved = save_table(database, table, store_rows(contents, table->offset));
	for (size_t i = 0; saved && i < contents->profile.labels.count; i++)
		saved = create_view(database, &contents->profile.labels.items[i], i);
	return saved && !sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
}

// What is stored must not be taken for damaged when it is loaded.
static struct error *check_counts(const struct store_contents *contents)
{
	if (contents->profile.stacks.count > MOST_STACKS)
		return error_new("a database holds at most %d stacks", MOST_STACKS);
	for (const struct stored_table *table = store_tables; table->name; table++) {
		if (table->is_packed &&
		    store_rows(contents, table->offset).count > MOST_PACKED_ROWS)
			return error_new("a database holds at most %d %s", MOST_PACKED_ROWS,
					 table->name);
	}
	return NULL;
}

struct error *store_save(const struct result_folder *folder, const struct profile *profile,
			 uint64_t trace_bytes)
{
	scoped(store_contents) struct store_contents contents = {*profile};
	TRY(check_counts(&contents));
	pack_stacks(&contents);
	vec_push(&contents.headers, (struct store_header){profile->elapsed_ns, trace_bytes});
	for (uint32_t stream = 0; stream < profile->streams.count; stream++) {
		vec_for_each(chunk, &profile->streams.items[stream].samples.chunks) {
			assert(!chunk->columns[COLUMN_STREAM].size);
			vec_push(&contents.sample_chunks, (struct stream_chunk){*chunk, stream});
		}
	}
	for (const struct stored_table *table = store_tables + 1; table->name; table++) {
		for (const struct stored_field *field = table->fields; field->name; field++)
			vec_push(
				&contents.checksums,
				(struct column_checksum){table->name, field->name,
							 column_checksum(&contents, table, field)});
	}

	scoped(buffer) struct buffer image = {0};
	scoped_database sqlite3 *database = NULL;
	if (!open_database_to_write(&database, &image) || !save_contents(database, &contents))
		return error_new("cannot build the database: %s", sqlite3_errmsg(database));
	return result_replace_database(folder, image.data, image.size);
}
