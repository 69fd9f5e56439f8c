// The input is a script with a line "TABLE VALUE..." for each row of a result's database. Blobs are
// compressed here, and the checksum is passed over, as one who forges a result would mend it.
#include "base/cleanup.h"
#include "base/file.h"
#include "reports.h"
#include "scratch.h"
#include "script.h"
#include "store/result/column.h"
#include "store/result/schema.h"
#include "store/result/store.h"
#include "targets.h"

static bool ignores_checksum;

// The linker puts the second in the place of column_checksum.
typedef uint64_t checksummer(const struct store_contents *contents,
			     const struct stored_table *table, const struct stored_field *field);
checksummer true_checksum __asm__("__real_column_checksum");
checksummer lax_checksum __asm__("__wrap_column_checksum");

uint64_t lax_checksum(const struct store_contents *contents, const struct stored_table *table,
		      const struct stored_field *field)
{
	uint64_t checksum = true_checksum(contents, table, field);
	return ignores_checksum ? 0 : checksum;
}

static struct buffer image;

// In memory, with the tables that Kelvin makes.
static sqlite3 *the_database(void)
{
	static sqlite3 *database;
	if (database)
		return database;
	scoped(profile) struct profile profile;
	profile_init(&profile);
	REQUIRE(!store_save(&scratch, &profile, 0));
	scoped_free char *path = xasprintf("%s/" RESULT_DATABASE, scratch.path);
	REQUIRE(!read_file(path, MOST_DATABASE_BYTES, &image) &&
		open_database_to_write(&database, &image));
	return database;
}

// "-" is NULL, and a blob after "=" is not compressed.
static void bind_word(sqlite3_stmt *insert, int place, const char *word, bool is_blob)
{
	scoped(buffer) struct buffer plain = {0}, packed = {0};
	if (strcmp(word, "-") == 0) {
		sqlite3_bind_null(insert, place);
	} else if (is_blob) {
		word_encode(word + (*word == '='), AS_LEB128, *word == '=' ? &packed : &plain);
		if (plain.size)
			pack_bytes(&plain, &packed);
		sqlite3_bind_blob64(insert, place, packed.data, packed.size, SQLITE_TRANSIENT);
	} else if (*word == '\'') {
		sqlite3_bind_text(insert, place, word + 1, -1, SQLITE_TRANSIENT);
	} else {
		sqlite3_bind_int64(insert, place, (int64_t)word_number(word));
	}
}

static sqlite3_stmt *insertion_into(const struct stored_table *table)
{
	static VEC(sqlite3_stmt *) statements;
	size_t index = (size_t)(table - store_tables);
	if (index >= statements.count)
		vec_resize(&statements, index + 1);
	sqlite3_stmt **insert = &statements.items[index];
	if (*insert)
		return *insert;
	scoped(buffer) struct buffer text = {0};
	buffer_printf(&text, "INSERT INTO %s SELECT count(*)%s", table->name,
		      table->is_packed ? ", ?" : "");
	for (const struct stored_field *field = table->fields; field->name; field++)
		buffer_printf(&text, ", ?");
	buffer_printf(&text, " FROM %s", table->name);
	REQUIRE(!sqlite3_prepare_v2(the_database(), buffer_text(&text), -1, insert, NULL));
	return *insert;
}

static void insert_row(const struct stored_table *table, const struct script *script)
{
	sqlite3_stmt *insert = insertion_into(table);
	for (int place = 1; place <= sqlite3_bind_parameter_count(insert); place++)
		bind_word(insert, place, script->words[place],
			  table->is_packed ? place > 1
					   : table->fields[place - 1].type == FIELD_BLOB);
	REQUIRE(sqlite3_step(insert) == SQLITE_DONE && !sqlite3_reset(insert));
}

static void write_database(struct bytes input)
{
	sqlite3 *database = the_database();
	REQUIRE(!sqlite3_exec(database, "BEGIN", NULL, NULL, NULL));
	for (const struct stored_table *table = store_tables + 1; table->name; table++) {
		scoped_free char *statement = xasprintf("DELETE FROM %s", table->name);
		REQUIRE(!sqlite3_exec(database, statement, NULL, NULL, NULL));
	}
	scoped(script) struct script script = script_of(input);
	while (script_next_line(&script)) {
		for (const struct stored_table *table = store_tables; table->name; table++) {
			if (script_says(&script, table->name))
				insert_row(table, &script);
		}
	}
	REQUIRE(!sqlite3_exec(database, "COMMIT", NULL, NULL, NULL));
	scratch_write(RESULT_DATABASE, (struct bytes){image.data, image.size});
}

void fuzz_result(struct bytes input)
{
	ignores_checksum = true;
	write_database(input);
	struct profile profile;
	uint64_t trace_bytes;
	bool is_loaded = fuzz_accepts(store_load(&scratch, &profile, &trace_bytes));
	ignores_checksum = false;
	if (is_loaded)
		read_profile(input, &profile);
}
