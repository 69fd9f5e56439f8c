// The tables of a result's database, as data that drives both saving and loading.
#pragma once

#include "store/result/profile.h"

#include <sqlite3.h>

enum {
	STORE_APPLICATION_ID = 0x4b4c564e, // "KLVN"
	STORE_FORMAT = 1,
	STACK_CHUNK_ROWS = 1 << 16,
};

// Ten million samples take under 100 MB.
#define MOST_DATABASE_BYTES (UINT64_C(8) << 30)
enum { MOST_STACKS = 1 << 27, MOST_PACKED_ROWS = 1 << 27 };

// Stacks outnumber samples, and a row each would be most of a result.
struct stack_chunk {
	uint32_t rows;
	struct buffer parents; // each as its distance back
	struct buffer frames;
};

struct store_header {
	uint64_t elapsed_ns, trace_bytes;
	uint64_t checksum; // of all values before it: SQLite itself does not notice a changed byte
};

// All that the tables hold.
struct store_contents {
	struct profile profile;
	VEC(struct stack_chunk) stack_chunks; // every stack but the root
	VEC(struct store_header) headers;     // one
};

// Leaves the profile alone.
void store_contents_deinit(struct store_contents *contents);

enum field_type {
	FIELD_U32,	// below `limit`, if that is not 0
	FIELD_U64,	// stored as signed
	FIELD_TIME,	// a uint64_t that mostly grows from row to row
	FIELD_INDEX,	// of a row in the vector at offset `limit`
	FIELD_PARENT,	// the index of an earlier row, or NO_INDEX, which is stored as NULL
	FIELD_TEXT,	// interned
	FIELD_BLOB,	// a struct buffer
	FIELD_CHECKSUM, // a uint64_t
};

struct field {
	const char *name;
	enum field_type type;
	size_t offset, limit;
};

enum { MOST_FIELDS = 14 };

// Each row also has an `id`, which is its index.
struct table {
	const char *name;
	size_t offset, row_bytes;	      // of its vector in the contents, and of an item
	struct field fields[MOST_FIELDS + 1]; // up to one without a name
	// Rows may be millions, so they are stored as chunks of columns: see packed_table.h.
	bool is_packed;
};

extern const struct table store_tables[]; // up to one without a name

// Any vector, as bytes.
struct rows {
	uint8_t *items;
	size_t count, capacity;
};

struct rows store_rows(const struct store_contents *contents, size_t offset);
// The checksum of every value but the stored checksum.
uint64_t store_checksum(const struct store_contents *contents);

// An empty one in memory, which needs closing even after a failure.
bool open_database(sqlite3 **database);
void close_database(sqlite3 **database);
void close_statement(sqlite3_stmt **statement);
#define scoped_database __attribute__((cleanup(close_database)))
#define scoped_statement __attribute__((cleanup(close_statement)))
