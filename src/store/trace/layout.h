// How the fields of a kind of record become columns, and how an analysis adds a kind of its own:
//
//	struct allocation { uint64_t time_ns, bytes; uint32_t stack; const char *arena; };
//
//	const struct trace_layout allocation_layout = {TRACE_FIRST_OWN_KIND + 3, {
//		TRACE_COLUMN(TRACE_DELTA, struct allocation, time_ns),
//		TRACE_COLUMN(TRACE_NUMBER, struct allocation, bytes),
//		TRACE_COLUMN(TRACE_NUMBER, struct allocation, stack),
//		TRACE_COLUMN(TRACE_TEXT, struct allocation, arena),
//	}};
//
// It writes one with trace_write_own(writer, &allocation_layout, &allocation). A trace_read() that
// is given the layout visits a record of that kind, whose `own` points to a struct allocation.
// Any other reader skips it.
//
// A ring buffer drops a record by its field `time_ns`, and cuts one that also has a `length_ns`. It
// may refer to any live thread or process, and to stacks that were made since the observers' last
// `keep` (collect/record/observer.h).
//
// The kind and the order of the columns are on users' disks: never use a kind again for something
// else, and add columns at the end. In an older trace they read as zero or empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	TRACE_FIRST_OWN_KIND = 32, // lower ones are those of record.h
	TRACE_MOST_KINDS = 64,
	TRACE_MOST_COLUMNS = 12,
	TRACE_OWN_BYTES = UINT8_MAX + 16, // room for a field at any offset that a column can name
};

enum trace_coding {
	TRACE_NO_COLUMN,
	TRACE_NUMBER, // an unsigned integer, as ULEB128
	TRACE_DELTA,  // an integer, as SLEB128 from that of the block's previous record of the kind
	TRACE_TEXT,   // a `const char *`, with its NUL
	TRACE_BYTES,  // a `struct bytes`, after its size as ULEB128
};

struct trace_column {
	enum trace_coding coding;
	uint8_t offset, size; // of the field in its struct
	uint16_t value_count; // of an enum; otherwise 0
	const char *name;
};

#define TRACE_COLUMN(coding, type, field)                                                          \
	{                                                                                          \
		coding, offsetof(type, field), sizeof(((type *)0)->field), 0, #field               \
	}

// A record with a value of `count` or more comes from a newer Kelvin, and is skipped.
#define TRACE_ENUM_COLUMN(count, type, field)                                                      \
	{                                                                                          \
		TRACE_NUMBER, offsetof(type, field), sizeof(((type *)0)->field), count, #field     \
	}

struct trace_layout {
	uint32_t kind;
	struct trace_column columns[TRACE_MOST_COLUMNS + 1]; // ended by TRACE_NO_COLUMN
};

// The 64-bit field of that name among `fields`, or NULL if the layout has none.
uint64_t *trace_layout_time(const struct trace_layout *layout, void *fields, const char *name);
