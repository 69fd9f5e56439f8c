#include "store/result/table_loader.h"

#include "base/cleanup.h"
#include "store/result/packed_table.h"

// Of a table's selection. What the table lacks is read from the first.
enum { PLACE_OF_NULL, PLACE_OF_ID, FIRST_PLACE };

struct table_selection {
	sqlite3_stmt *select;
	int places[MOST_FIELDS], place_of_rows;
};

void note_skipped(struct table_loader *loader, const char *kind, const char *name)
{
	enum { MOST_NAMED = 8 };
	size_t earlier = loader->skipped_count++;
	if (earlier < MOST_NAMED)
		buffer_printf(&loader->skipped, "%s%s '%.60s'", earlier ? ", " : "", kind, name);
	else if (earlier == MOST_NAMED)
		buffer_printf(&loader->skipped, " and more");
}

static bool load_field(struct table_loader *loader, sqlite3_stmt *select, int place,
		       const struct stored_field *field, void *value)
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
	loader->spare_bytes -= place != PLACE_OF_NULL;
	bool none =
		field->type == FIELD_PARENT && sqlite3_column_type(select, place) == SQLITE_NULL;
	uint64_t number = none ? NO_INDEX : (uint64_t)sqlite3_column_int64(select, place);
	if (field->type == FIELD_U64) {
		*(uint64_t *)value = number;
		return true;
	}
	*(uint32_t *)value = (uint32_t)number;
	return number <= UINT32_MAX;
}

static uint8_t *add_rows(struct stored_rows *rows, const struct stored_table *table, size_t count)
{
	rows->items = vec_grow(rows->items, &rows->capacity, rows->count + count, table->row_bytes);
	uint8_t *first = rows->items + rows->count * table->row_bytes;
	rows->count += count;
	return memset(first, 0, count * table->row_bytes);
}

static bool load_row(struct table_loader *loader, const struct table_selection *from,
		     const struct stored_table *table, struct stored_rows *rows)
{
	uint8_t *row = add_rows(rows, table, 1);
	for (const struct stored_field *field = table->fields; field->name; field++) {
		if (!load_field(loader, from->select, from->places[field - table->fields], field,
				row + field->offset))
			return false;
	}
	return true;
}

static bool load_chunk(struct table_loader *loader, const struct table_selection *from,
		       const struct stored_table *table, struct stored_rows *rows)
{
	uint64_t count = (uint64_t)sqlite3_column_int64(from->select, from->place_of_rows);
	if (count > PACKED_CHUNK_ROWS || rows->count + count > MOST_PACKED_ROWS)
		return false;
	uint8_t *first = add_rows(rows, table, count);
	for (const struct stored_field *field = table->fields; field->name; field++) {
		scoped(buffer) struct buffer packed = {0};
		load_field(loader, from->select, from->places[field - table->fields],
			   &(struct stored_field){.type = FIELD_BLOB}, &packed);
		if (!unpack_field(table, field, &packed, &loader->contents->profile.strings, first,
				  count))
			return false;
	}
	return true;
}

// By their names, in any order. Returns the bits of the fields that were found.
static uint32_t find_columns(struct table_loader *loader, const struct stored_table *table,
			     struct table_selection *from)
{
	uint32_t present = 0;
	for (int place = FIRST_PLACE; place < sqlite3_column_count(from->select); place++) {
		const char *name = sqlite3_column_name(from->select, place) ?: "";
		size_t field = 0;
		while (table->fields[field].name && strcmp(table->fields[field].name, name) != 0)
			field++;
		if (table->fields[field].name) {
			from->places[field] = place;
			present |= 1U << field;
		} else if (table->is_packed && strcmp(name, "rows") == 0) {
			from->place_of_rows = place;
		} else if (strcmp(name, "id") != 0) {
			scoped_free char *whole = xasprintf("%s.%s", table->name, name);
			note_skipped(loader, "column", whole);
		}
	}
	return present;
}

bool load_table(struct table_loader *loader, const struct stored_table *table, uint32_t *present)
{
	*present = 0;
	scoped_free char *query =
		xasprintf("SELECT NULL, rowid, * FROM %s NOT INDEXED", table->name);
	scoped_statement sqlite3_stmt *select = NULL;
	if (sqlite3_prepare_v2(loader->database, query, -1, &select, NULL))
		return strstr(sqlite3_errmsg(loader->database), "no such table");
	struct table_selection from = {select};
	*present = find_columns(loader, table, &from);

	struct stored_rows rows = {0};
	bool valid = true;
	int status = SQLITE_DONE;
	for (int64_t id = 0; valid && (status = sqlite3_step(select)) == SQLITE_ROW; id++) {
		valid = sqlite3_column_int64(select, PLACE_OF_ID) == id &&
			(table->is_packed ? load_chunk : load_row)(loader, &from, table, &rows) &&
			--loader->spare_bytes >= 0;
	}
	memcpy((char *)loader->contents + table->offset, &rows, sizeof(rows));
	return valid && status == SQLITE_DONE;
}

bool note_unknown_tables(struct table_loader *loader)
{
	scoped_statement sqlite3_stmt *select = NULL;
	int status = sqlite3_prepare_v2(loader->database,
					"SELECT name FROM sqlite_master WHERE type = 'table'", -1,
					&select, NULL);
	while (select && (status = sqlite3_step(select)) == SQLITE_ROW) {
		const char *name = (const char *)sqlite3_column_text(select, 0) ?: "";
		if (!store_table_named(name))
			note_skipped(loader, "table", name);
	}
	return status == SQLITE_DONE;
}
