// The tables of a result's database, as data that drives both saving and loading.
#pragma once

#include "store/result/database.h"
#include "store/result/profile.h"

enum {
	STORE_APPLICATION_ID = 0x4b4c564e, // "KLVN"
	STORE_FORMAT = 2,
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

struct stream_chunk {
	struct sample_chunk samples; // first, so that its fields have their own offsets
	uint32_t stream;
};

struct store_header {
	uint64_t elapsed_ns, trace_bytes;
};

// SQLite itself does not notice a changed byte. With a checksum for each column, a reader can
// verify those that it knows, and tell one that was lost from one that was never written.
struct column_checksum {
	const char *table_name, *column_name;
	uint64_t checksum;
};

// All that the tables hold.
struct store_contents {
	struct profile profile;
	VEC(struct stack_chunk) stack_chunks; // every stack but the root
	VEC(struct stream_chunk) sample_chunks;
	VEC(struct store_header) headers; // one
	VEC(struct column_checksum) checksums;
};

// Leaves alone the profile, and the columns of the samples.
void store_contents_deinit(struct store_contents *contents);

enum field_type {
	FIELD_U32,    // below `limit`, if that is not 0
	FIELD_U64,    // stored as signed
	FIELD_TIME,   // a uint64_t that mostly grows from row to row
	FIELD_INDEX,  // of a row in the vector at offset `limit`
	FIELD_PARENT, // the index of an earlier row, or NO_INDEX, which is stored as NULL
	FIELD_TEXT,   // interned
	FIELD_BLOB,   // a struct buffer
};

struct stored_field {
	const char *name;
	enum field_type type;
	size_t offset, limit;
};

enum { MOST_FIELDS = 20 };

// Each row also has an `id`, which is its index.
struct stored_table {
	const char *name;
	size_t offset, row_bytes; // of its vector in the contents, and of an item
	struct stored_field fields[MOST_FIELDS + 1]; // up to one without a name
	// Rows may be millions, so they are stored as chunks of columns: see packed_table.h.
	bool is_packed;
};

// For declaring them.
// clang-format off
#define TABLE_IN(contents, name, vector) \
	name, offsetof(struct contents, vector), sizeof(*((struct contents *)0)->vector.items)
#define TYPED(type, row, member, ...) {#member, type, offsetof(struct row, member), __VA_ARGS__}
#define FIELD(row, member, ...) TYPED(_Generic(((struct row *)0)->member, uint32_t: FIELD_U32, \
	uint64_t: FIELD_U64, const char *: FIELD_TEXT, struct buffer: FIELD_BLOB), \
	row, member, __VA_ARGS__)
#define TIME(row, member) TYPED(FIELD_TIME, row, member)
#define SAMPLES(name, column) {name, FIELD_BLOB, offsetof(struct sample_chunk, columns[column])}
// clang-format on

// Up to one without a name. That of the checksums is the first.
extern const struct stored_table store_tables[];
// NULL if there is none.
const struct stored_table *store_table_named(const char *name);

// Any vector, as bytes.
struct stored_rows {
	uint8_t *items;
	size_t count, capacity;
};

struct stored_rows store_rows(const struct store_contents *contents, size_t offset);
// A number as it is, or the hash of a text or blob.
uint64_t field_digest(const struct stored_field *field, const uint8_t *row);
uint64_t column_checksum(const struct store_contents *contents, const struct stored_table *table,
			 const struct stored_field *field);
