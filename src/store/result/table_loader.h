// Reads the tables of an untrusted database into vectors. Their values are not checked here.
#pragma once

#include "store/result/schema.h"

struct table_loader {
	sqlite3 *database;
	struct store_contents *contents;
	// A hostile file can list one page many times, so no more may come out than it has bytes.
	int64_t spare_bytes;
	// What the checksums say.
	bool is_changed;
	const char *lost_table;
	// What this Kelvin does not know, as a list for users.
	struct buffer skipped;
	size_t skipped_count;
};

// `present` gets the bit (1 << index) of each field that the database has. The others read as
// zero or empty, and a table that is absent has no rows. False if it is damaged.
bool load_table(struct table_loader *loader, const struct stored_table *table, uint32_t *present);
// Notes those that are not among store_tables. False if the list of tables is damaged.
bool note_unknown_tables(struct table_loader *loader);
// `kind` is "table", "stream" and so on.
void note_skipped(struct table_loader *loader, const char *kind, const char *name);
